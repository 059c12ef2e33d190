/* The preload's options as flags: --device-limit 2G stands for CUPOOL_DEVICE_LIMIT=2G. */
#pragma once

#include "cli/flags.h"

#include <stdio.h>

/* As flags_parse. It puts the flags into the environment, and checks every option that is there. */
cupool_status settings_apply(char **arguments, enum flag_syntax syntax, bool *help);

/* Each flag with its meaning, and the value that it has in this environment. */
void settings_print(FILE *out);
