/* For a subcommand that runs a program as `cupool run` does. */
#pragma once

#include "command/cli/flags.h"

/* As prepare_to_run, and it accepts the subcommand's own flags among those of `run`. */
cupool_status prepare_to_run_with(const struct known_flag *own, char **arguments, bool *wants_help);
