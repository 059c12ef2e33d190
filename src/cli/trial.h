/* One run of the command that `cupool compare` is given. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <stdint.h>

struct trial {
    /* Set by the caller. Without `pooling`, the CUPOOL_* variables are ignored. */
    bool pooling;
    char *output;  /* the file for its stdout */
    char *reports; /* the value for CUPOOL_STATS */

    int status; /* as from waitpid */
    uint64_t wall_time;
};

/* Between these two, a signal that would end this process goes to the running command instead, and
 * no further trial starts. The second then ends the process by that signal, so the caller has had
 * time to remove its files. */
void trials_begin(void);
void trials_end(void);
bool trials_were_stopped(void);

/* Every trial gets the same standard input. It fails if any input or output was lost. */
cupool_status trial_run(struct trial *trial, char **command);
