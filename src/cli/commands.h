/* The subcommands of `cupool`. Each gets the arguments from its own name on, with a NULL after
 * them, prints its own errors, and returns the exit status. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>

/* The statuses of env(1), since the lower numbers are the program's. */
enum { RUN_REFUSED = 125, RUN_NOT_RUNNABLE = 126, RUN_NOT_FOUND = 127 };

/* Both print why a command doesn't run, and return one of those. The second returns only then. */
int refuse_to_run(const char *reason);
int become(char **command);

/* Takes the options into the environment, and adds the preload. After that, the command is at
 * `arguments + 1`, unless it `wants_help`. */
cupool_status prepare_to_run(char **arguments, bool *wants_help);

int run_compare(char **arguments);
int run_program(char **arguments);
int run_options(char **arguments);
int run_report(char **arguments);
int run_where(char **arguments);
int run_kernels(char **arguments);
int run_replay(char **arguments);
