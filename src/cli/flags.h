/* Flags as `--name`, `--name value` or `--name=value`. Unlike getopt_long it takes no abbreviation,
 * which a later flag could make ambiguous. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>

/* One that takes a value has `value`, and any other has `present`. */
struct known_flag {
    const char *name;
    const char **value;
    bool *present;
    char *path; /* PATH_MAX bytes, for a value in which ~/ is the home folder */
    bool may_be_empty;
};

/* The first is for operands that are another command, whose flags are its own. */
enum flag_place { FLAGS_FIRST, FLAGS_ANYWHERE };

/* `arguments` begins with the command's name, and `flags` ends with a zeroed one. The operands are
 * left after that name, with a NULL after them. --help or -h sets `help`, and ends the parsing. */
cupool_status flags_parse(char **arguments, const struct known_flag *flags, enum flag_place place,
                          bool *help);

cupool_status flags_check_folder(const char *flag, const char *path);
