#include "command/cli/flags.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static cupool_status refuse(const struct flag_parser *parser, const char *problem, const char *word)
{
    size_t length = parser->syntax == FLAGS_GETOPT ? strlen(word) : strcspn(word, "=");
    return FAIL_USAGE(parser->command, "%s %.*s", problem, (int)length, word);
}

/* The flag that `name` spells, or abbreviates if the syntax allows that and only one fits. */
static const struct known_flag *find(const struct flag_parser *parser, const char *name,
                                     size_t length)
{
    const struct known_flag *abbreviated = NULL;
    size_t count = 0;
    for (const struct known_flag *flag = parser->flags; flag->name; flag++) {
        if (strncmp(flag->name, name, length) != 0)
            continue;
        if (flag->name[length] == '\0')
            return flag;
        abbreviated = flag;
        count++;
    }
    return parser->syntax == FLAGS_GETOPT && count == 1 ? abbreviated : NULL;
}

/* A shell leaves the tilde in --html=~/page.html. Returns false if the path is too long. */
static bool expand_home(const struct known_flag *flag)
{
    const char *home = getenv("HOME");
    const char *value = *flag->value;
    if (!flag->path || !home || strncmp(value, "~/", 2) != 0)
        return true;
    *flag->value = flag->path;
    return snprintf(flag->path, PATH_MAX, "%s%s", home, value + 1) < PATH_MAX;
}

/* `attached` is the value within `word`, or NULL. */
static cupool_status apply(struct flag_parser *parser, const struct known_flag *flag,
                           const char *word, const char *attached)
{
    bool like_getopt = parser->syntax == FLAGS_GETOPT;
    if (!flag || (like_getopt && attached && !flag->value))
        return refuse(parser, "there is no option", word);
    if (flag->present)
        *flag->present = true;
    if (!flag->value)
        return attached ? refuse(parser, "no value may follow", word) : CUPOOL_OK;

    const char *value = attached ? attached : *parser->words;
    bool is_empty = value && !*value && !flag->may_be_empty;
    bool is_next_flag = value && !attached && strncmp(value, "--", 2) == 0;
    if (!value || (!like_getopt && (is_empty || is_next_flag)))
        return refuse(parser, "a value must follow", word);
    parser->words += !attached;
    *flag->value = value;
    return expand_home(flag) ? CUPOOL_OK : refuse(parser, "too long a path follows", word);
}

cupool_status flags_next(struct flag_parser *parser, struct argument *argument)
{
    char *word = *parser->words++;
    bool is_short = parser->syntax == FLAGS_GETOPT && strncmp(word, "--", 2) != 0;
    *argument = (struct argument){0};
    if (parser->flags_ended || word[0] != '-' || (is_short && !word[1])) {
        argument->operand = word;
        parser->flags_ended |= parser->syntax == FLAGS_FIRST;
    } else if (strcmp(word, "--") == 0) {
        parser->flags_ended = true;
    } else if (asks_for_help(word)) {
        parser->help = true;
    } else if (is_short) {
        /* Short flags combine, as in -hIfolder, and only -h takes no value. */
        const char *letter = word + 1 + strspn(word + 1, "h");
        parser->help |= word[1] == 'h';
        if (!*letter)
            return CUPOOL_OK;
        argument->flag = find(parser, (char[]){'-', *letter}, 2);
        return apply(parser, argument->flag, word, letter[1] ? letter + 1 : NULL);
    } else {
        size_t length = strcspn(word, "=");
        argument->flag = find(parser, word, length);
        return apply(parser, argument->flag, word, word[length] ? word + length + 1 : NULL);
    }
    return CUPOOL_OK;
}

cupool_status flags_parse(char **arguments, const struct known_flag *flags, enum flag_syntax syntax,
                          bool *help)
{
    char **operands = arguments + 1;
    struct flag_parser parser = {arguments[0], operands, flags, .syntax = syntax};
    cupool_status status = CUPOOL_OK;
    while (status == CUPOOL_OK && !parser.help && *parser.words) {
        struct argument argument;
        status = flags_next(&parser, &argument);
        if (argument.operand)
            *operands++ = argument.operand;
    }
    *operands = NULL;
    *help = parser.help;
    return status;
}

cupool_status flags_parse_count(const char *flag, const char *text, size_t most, size_t *count)
{
    char *end;
    long number = strtol(text, &end, 10);
    *count = (size_t)number;
    if (number >= 1 && *count <= most && !end[strspn(end, " \t\r\n")])
        return CUPOOL_OK;
    if (most == SIZE_MAX)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s \"%s\" is not a number from 1 up",
                           flag, text);
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s \"%s\" is not a number from 1 to %zu",
                       flag, text, most);
}

cupool_status flags_check_folder(const char *flag, const char *path)
{
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return error ? cupool_fail(CUPOOL_ERROR_FILE, "%s %s: %s", flag, path, strerror(error))
                 : CUPOOL_OK;
}
