/* One run of the command that `cupool compare` is given. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct trial {
    char *output; /* the file that has its stdout */
    int status;   /* as from waitpid */
    uint64_t wall_time;

    /* Summed over its processes' reports. */
    size_t reports;
    double call_seconds;
    uint64_t allocations, hits;
    uint64_t peak_live[2], peak_reserved[2]; /* on GPUs, and pinned */
};

/* Every trial gets the same standard input. `folder` keeps the trial's files; the reports are gone
 * afterwards. Without `pooling`, the CUPOOL_* variables are ignored. */
cupool_status trial_run(char **command, const char *folder, bool pooling, struct trial *trial);
