/* Gives one run after another the same standard input. A file is rewound, and what comes from a
 * pipe is kept for the next run. A terminal is left as it is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct feed {
    int descriptor; /* for the run to read from */
    pid_t pumper;   /* the process that writes to it, or 0 */
};

/* On failure it sets errno. */
bool spool_open(struct feed *feed);

/* Returns 0, or the errno value with which some input was lost. */
int spool_close(struct feed feed);
