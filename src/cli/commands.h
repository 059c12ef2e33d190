/* The subcommands of `cupool`. Each gets the arguments from its own name on, prints its own errors,
 * and returns the exit status. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <string.h>

static inline bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* The statuses of env(1), since the lower numbers are the program's. */
enum { RUN_REFUSED = 125, RUN_NOT_RUNNABLE = 126, RUN_NOT_FOUND = 127 };

/* Both print why a command doesn't run, and return one of those. The second returns only then. */
int refuse_to_run(const char *reason);
int become(char **command);

/* Takes the options into the environment, and adds the preload. After that, the command is at
 * `arguments + 1`, unless it `wants_help`. */
cupool_status prepare_to_run(char **arguments, bool *wants_help);

int run_compare(int count, char **arguments);
int run_program(int count, char **arguments);
int run_options(int count, char **arguments);
int run_report(int count, char **arguments);
int run_where(int count, char **arguments);
int run_kernels(int count, char **arguments);
int run_replay(int count, char **arguments);
