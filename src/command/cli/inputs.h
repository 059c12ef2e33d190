/* For a command that takes several files, where one rank's bad file must not stop the others. */
#pragma once

#include "cupool/status.h"

#include <stddef.h>

struct input_counts {
    size_t given, skipped;
};

/* Calls `use` for each path, up to the NULL. A lone file's failure is returned. Among several, a
 * file that fails gets a warning and counts as skipped. */
cupool_status inputs_use_each(char **paths, cupool_status (*use)(void *context, const char *path),
                              void *context, struct input_counts *counts);
