/* The input and the output of one compilation. */
#pragma once

#include "kernel/bytes.h"
#include "kernel/compiler.h"

/* All that decides a compilation's result, besides NVRTC and the headers on disk. */
struct job {
    const char *name, *source;
    struct strings options;
    const struct strings *header_names, *header_texts;
};

/* The caller frees the image and the log, after a failure too. */
struct compiled {
    struct bytes image;
    char *log;
    bool cached;
};
