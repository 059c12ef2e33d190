/* Gives one run after another the same standard input. A file is rewound, and what comes from a
 * pipe is kept for the next run. A terminal is left as it is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct run_input {
    int descriptor; /* for the run to read from */
    pid_t relay;    /* the process that writes to it, or 0 */
};

/* Prepares the standard input of the next run. On failure it returns false and sets errno. */
bool spool_open(struct run_input *input);

/* Call it after the run. Returns 0, or an errno value if some input could not be saved for the next
 * run. */
int spool_close(struct run_input input);
