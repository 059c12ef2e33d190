/* The preload's options as flags: --device-limit 2G stands for CUPOOL_DEVICE_LIMIT=2G. */
#pragma once

#include "command/cli/flags.h"

#include <stdio.h>

/* Parses as flags_parse does, and sets the variable of each flag that was given. It fails if any
 * option has a bad value, whether from a flag or from the environment. `own` has the subcommand's
 * other flags. */
cupool_status settings_apply(const struct known_flag *own, char **arguments,
                             enum flag_syntax syntax, bool *help);

/* Prints " --flag value", quoted for a shell, for each option that the environment sets. */
void settings_print_given(FILE *out);

/* Prints each flag with its meaning, and its value if the environment sets one. */
void settings_print(FILE *out);
