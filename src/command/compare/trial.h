/* One run of the command that `cupool compare` is given. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <stdint.h>

struct trial {
    /* Set by the caller. Without `pooling`, the CUPOOL_* variables are ignored. */
    bool pooling;
    const char *mode;              /* the value for CUPOOL_MODE, if `pooling` */
    const char *output;            /* the file for its stdout */
    const char *reports;           /* the value for CUPOOL_STATS */
    void (*watch)(void *argument); /* is called many times a second while it runs; may be NULL */
    void *watch_argument;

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
