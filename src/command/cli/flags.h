/* Parses the arguments of every subcommand. A flag is `--name`, `--name value` or `--name=value`.
 * `--` ends the flags, and every subcommand has `--help` and `-h`. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <string.h>

/* A table of these ends with a zeroed one. */
struct known_flag {
    const char *name;
    const char **value; /* gets the value; NULL for a flag that takes none */
    bool *present;      /* is set when the flag is given; may be NULL */
    char *path;         /* PATH_MAX bytes, for a value in which ~/ is the home folder */
    bool may_be_empty;
};

enum flag_syntax {
    /* Flags and operands mix. There are no abbreviations, which a later flag could make ambiguous.
     */
    FLAGS_ANYWHERE,
    /* The first operand ends the flags, since it starts a command that has flags of its own. */
    FLAGS_FIRST,
    /* As getopt_long, for flags that go to a compiler: `-Ifolder`, abbreviations, and values that
     * are empty or look like flags. A lone `-` is an operand. */
    FLAGS_GETOPT,
};

/* Parses all of `arguments`, which begin with the subcommand's name. The operands are left after
 * that name, with a NULL after them. A request for help sets `help`, and ends the parsing. */
cupool_status flags_parse(char **arguments, const struct known_flag *flags, enum flag_syntax syntax,
                          bool *help);

/* For a subcommand whose flags repeat, or whose order matters. Set the first four members, and call
 * flags_next until `*words` is NULL. */
struct flag_parser {
    const char *command;
    char **words; /* those not yet parsed */
    const struct known_flag *flags;
    enum flag_syntax syntax;
    bool flags_ended, help;
};

/* Both are NULL for `--` and for a request for help. */
struct argument {
    const struct known_flag *flag;
    char *operand;
};

/* Parses one operand, or one flag with its value. */
cupool_status flags_next(struct flag_parser *parser, struct argument *argument);

/* A whole number from 1 to `most`, with any spaces around it. SIZE_MAX is no limit. */
cupool_status flags_parse_count(const char *flag, const char *text, size_t most, size_t *count);

/* Fails unless the flag's value is a folder. */
cupool_status flags_check_folder(const char *flag, const char *path);

static inline bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* As cupool_fail, with a pointer to the subcommand's help. */
#define FAIL_USAGE(command, format, ...)                                                       \
    cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, format "; try cupool %s --help", ##__VA_ARGS__, \
                command)
