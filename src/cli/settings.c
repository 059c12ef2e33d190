#include "cli/settings.h"

#include "cli/commands.h"
#include "options/options.h"
#include "os/quote.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct flag {
    char text[64];
};

static struct flag flag_of(const struct option_row *row)
{
    struct flag flag;
    snprintf(flag.text, sizeof flag.text, "--%s", row->name + strlen(OPTION_PREFIX));
    for (char *letter = flag.text; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower(*letter));
    return flag;
}

/* Unlike getopt_long it takes no abbreviation, which a later option could make ambiguous. */
static const struct option_row *row_for(const char *word, size_t length)
{
    for (const struct option_row *row = option_table; row->name; row++) {
        struct flag flag = flag_of(row);
        if (strlen(flag.text) == length && memcmp(flag.text, word, length) == 0)
            return row;
    }
    return NULL;
}

static cupool_status check(const struct option_row *row, const char *name, const char *value)
{
    struct options unused;
    struct option_fault fault;
    return option_parse(row, value, &unused, &fault)
               ? CUPOOL_OK
               : cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s%s", name, fault.text);
}

/* Moves `words` past the flag and its value. */
static cupool_status apply_flag(char ***words)
{
    const char *word = *(*words)++;
    size_t length = strcspn(word, "=");
    const struct option_row *row = row_for(word, length);
    if (!row)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "there is no option %.*s; `cupool options` lists them", (int)length,
                           word);
    const char *value = word[length] ? word + length + 1 : *(*words)++;
    if (!value || (!word[length] && strncmp(value, "--", 2) == 0))
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "a value must follow %s", word);
    cupool_status status = check(row, flag_of(row).text, value);
    if (status == CUPOOL_OK && setenv(row->name, value, 1) != 0)
        return cupool_fail(CUPOOL_ERROR_OUT_OF_MEMORY, "%s: %s", row->name, strerror(errno));
    return status;
}

cupool_status settings_apply(char **words, char ***command)
{
    *command = NULL;
    cupool_status status = CUPOOL_OK;
    while (status == CUPOOL_OK && *words && **words == '-') {
        if (asks_for_help(*words))
            return CUPOOL_OK;
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        status = apply_flag(&words);
    }
    for (const struct option_row *row = option_table; status == CUPOOL_OK && row->name; row++)
        status = check(row, row->name, getenv(row->name));
    *command = words;
    return status;
}

void settings_print(FILE *out)
{
    for (const struct option_row *row = option_table; row->name; row++) {
        fprintf(out, "%s%s, %s\n    %s\n    Try %s. The default is %s.\n",
                row == option_table ? "" : "\n", flag_of(row).text, row->name, row->help,
                row->syntax->forms, row->preset);
        const char *value = getenv(row->name);
        if (!value)
            continue;
        fputs("    It is set to ", out);
        quote_for_shell(out, value);
        fputs(check(row, row->name, value) == CUPOOL_OK ? ".\n" : ", which is not valid.\n", out);
    }
}
