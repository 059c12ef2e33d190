/* The preload's options as flags: --device-limit 2G stands for CUPOOL_DEVICE_LIMIT=2G. */
#pragma once

#include "command/cli/flags.h"

#include <stdio.h>

/* Parses as flags_parse does, and sets the variable of each flag that was given. It fails if any
 * option has a bad value, whether from a flag or from the environment. */
cupool_status settings_apply(char **arguments, enum flag_syntax syntax, bool *help);

/* Prints each flag with its meaning, and its value if the environment sets one. */
void settings_print(FILE *out);
