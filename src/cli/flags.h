/* Flags as `--name`, `--name value` or `--name=value`, anywhere among the operands. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>

/* One that takes a value has `value`, and any other has `present`. */
struct known_flag {
    const char *name;
    const char **value;
    bool *present;
};

/* `arguments` begins with the command's name, and `flags` ends with a zeroed one. The operands are
 * left after that name, with a NULL after them. */
cupool_status flags_parse(char **arguments, const struct known_flag *flags);

cupool_status flags_check_folder(const char *flag, const char *path);
