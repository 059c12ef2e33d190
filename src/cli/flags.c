#include "cli/flags.h"

#include "cli/commands.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static cupool_status fail_usage(const char *command, const char *problem, const char *word)
{
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s %.*s; try cupool %s --help", problem,
                       (int)strcspn(word, "="), word, command);
}

/* Moves `words` past the flag and its value. */
static cupool_status apply(const char *command, char ***words, const struct known_flag *flag)
{
    const char *word = *(*words)++;
    size_t length = strcspn(word, "=");
    while (flag->name && (strlen(flag->name) != length || memcmp(flag->name, word, length) != 0))
        flag++;
    if (!flag->name)
        return fail_usage(command, "there is no option", word);
    if (flag->present) {
        *flag->present = true;
        return word[length] ? fail_usage(command, "no value may follow", word) : CUPOOL_OK;
    }
    const char *value = word[length] ? word + length + 1 : *(*words)++;
    if (!value || (!*value && !flag->may_be_empty) ||
        (!word[length] && strncmp(value, "--", 2) == 0))
        return fail_usage(command, "a value must follow", word);
    *flag->value = value;
    /* A shell leaves the tilde in --html=~/page.html. */
    const char *home = getenv("HOME");
    if (!flag->path || !home || strncmp(value, "~/", 2) != 0)
        return CUPOOL_OK;
    *flag->value = flag->path;
    bool fits = snprintf(flag->path, PATH_MAX, "%s%s", home, value + 1) < PATH_MAX;
    return fits ? CUPOOL_OK : fail_usage(command, "too long a path follows", word);
}

cupool_status flags_parse(char **arguments, const struct known_flag *flags, enum flag_place place,
                          bool *help)
{
    char **operands = arguments + 1;
    bool flags_ended = false;
    cupool_status status = CUPOOL_OK;
    *help = false;
    for (char **words = operands; status == CUPOOL_OK && !*help && *words;) {
        if (flags_ended || **words != '-') {
            *operands++ = *words++;
            flags_ended |= place == FLAGS_FIRST;
        } else if (asks_for_help(*words)) {
            *help = true;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
            words++;
        } else {
            status = apply(arguments[0], &words, flags);
        }
    }
    *operands = NULL;
    return status;
}

cupool_status flags_check_folder(const char *flag, const char *path)
{
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return error ? cupool_fail(CUPOOL_ERROR_FILE, "%s %s: %s", flag, path, strerror(error))
                 : CUPOOL_OK;
}
