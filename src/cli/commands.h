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

int run_program(int count, char **arguments);
int run_options(int count, char **arguments);
int run_report(int count, char **arguments);
int run_where(int count, char **arguments);
int run_kernels(int count, char **arguments);
int run_replay(int count, char **arguments);
