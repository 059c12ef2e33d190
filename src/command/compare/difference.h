/* Compares the outputs of the two runs, line by line. */
#pragma once

#include "cupool/status.h"

#include <stddef.h>

struct difference {
    size_t lines, differing_lines;
};

/* Prints where they first differ, if they do. It fails if a file can't be read whole. */
cupool_status difference_print(const char *without, const char *with,
                               struct difference *difference);
