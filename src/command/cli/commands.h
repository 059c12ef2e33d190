/* The subcommands of `cupool`. Each gets the arguments from its own name on, with a NULL after
 * them, prints its own errors, and returns the exit status. */
#pragma once

#include "command/cli/flags.h"
#include "cupool/status.h"

#include <stdbool.h>

/* The exit statuses of env(1). Lower numbers are left to the program that is run. */
enum { RUN_REFUSED = 125, RUN_NOT_RUNNABLE = 126, RUN_NOT_FOUND = 127 };

/* Prints the reason, and returns RUN_REFUSED. */
int refuse_to_run(const char *reason);

/* Replaces this process with the command. If that fails, it prints why, and returns
 * RUN_NOT_RUNNABLE or RUN_NOT_FOUND. */
int exec_command(char **command);

/* Puts the flags into the environment as CUPOOL_* variables, but for the subcommand's `own`, and
 * adds the preload. Unless `wants_help` is set, the command to run is then at `arguments + 1`. */
cupool_status prepare_to_run(const struct known_flag *own, char **arguments, bool *wants_help);

int run_compare(char **arguments);
int run_program(char **arguments);
int run_options(char **arguments);
int run_report(char **arguments);
int run_pack(char **arguments);
int run_where(char **arguments);
int run_kernels(char **arguments);
int run_replay(char **arguments);
