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

/* From here until trials_end, signals are forwarded to the running command. One that asks to end,
 * or that kills the command, stops the trials, and the caller has time to remove its files. */
void trials_begin(void);

/* If such a signal came, ends this process by it. */
void trials_end(void);

/* Whether such a signal has come. If so, start no further trial. */
bool trials_were_stopped(void);

/* Every trial gets the same standard input. It fails if any input or output was lost. */
cupool_status trial_run(struct trial *trial, char **command);
