/* Writes a file beside its path, and puts it there in one step. Until then the path keeps what it
 * had, and a failure or Ctrl-C leaves nothing behind. There is one replacement at a time. */
#pragma once

#include <sys/stat.h>

struct replacement {
    int descriptor; /* for the caller to write to */
    char *path;
};

/* A symbolic link is followed, and stays. Returns 0 or an errno value. */
int replacement_begin(struct replacement *replacement, const char *path);

/* Gives the file the mode and the time of `model`, and its owner and group where that is allowed,
 * and puts it in place. Returns 0, or else an errno value, and has then abandoned it. */
int replacement_finish(struct replacement *replacement, const struct stat *model);

void replacement_abandon(struct replacement *replacement);
