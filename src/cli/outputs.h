/* Keeps a command from writing over a recording, which may have taken days. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>

/* `inputs` ends with NULL. */
cupool_status outputs_check(const char *output, char *const *inputs);

/* By any names or links. Both must exist. */
bool outputs_are_same(const char *a, const char *b);
