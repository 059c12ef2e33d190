#include "command/cli/settings.h"

#include "command/cli/destinations.h"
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

static cupool_status check(const struct option_row *row, const char *name, const char *value)
{
    struct options unused = {0};
    struct option_fault fault;
    return option_parse(row, value, &unused, &fault)
               ? CUPOOL_OK
               : cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s%s", name, fault.text);
}

static cupool_status apply(const struct option_row *row, const char *value)
{
    if (!value)
        return check(row, row->name, getenv(row->name));
    if (setenv(row->name, value, true) != 0)
        return cupool_fail(CUPOOL_ERROR_OUT_OF_MEMORY, "%s: %s", row->name, strerror(errno));
    cupool_status status = check(row, flag_of(row).text, value);
    return status == CUPOOL_OK ? destinations_anchor(row) : status;
}

cupool_status settings_apply(const struct known_flag *own, char **arguments,
                             enum flag_syntax syntax, bool *help)
{
    size_t own_count = 0;
    while (own[own_count].name)
        own_count++;
    size_t count = options_count();
    struct flag names[count];
    const char *values[count];
    struct known_flag flags[count + own_count + 1];
    for (size_t i = 0; i < count; i++) {
        names[i] = flag_of(&option_table[i]);
        values[i] = NULL;
        flags[i] = (struct known_flag){names[i].text, .value = &values[i], .may_be_empty = true};
    }
    memcpy(flags + count, own, (own_count + 1) * sizeof *own);
    cupool_status status = flags_parse(arguments, flags, syntax, help);
    for (size_t i = 0; status == CUPOOL_OK && !*help && i < count; i++)
        status = apply(&option_table[i], values[i]);
    return status;
}

void settings_print_given(FILE *out)
{
    for (const struct option_row *row = option_table; row->name; row++) {
        const char *value = getenv(row->name);
        if (!value || !*value)
            continue;
        fprintf(out, " %s ", flag_of(row).text);
        quote_for_shell(out, value);
    }
}

void settings_print(FILE *out)
{
    options_check_names();
    for (const struct option_row *row = option_table; row->name; row++) {
        const char *fast = row->fast_preset;
        fprintf(out, "%s%s, %s\n    %s\n    Try %s. The default is %s.%s%s%s\n",
                row == option_table ? "" : "\n", flag_of(row).text, row->name, row->help,
                row->syntax->forms, row->preset, fast ? " In fast mode it is " : "",
                fast ? fast : "", fast ? "." : "");
        const char *value = getenv(row->name);
        if (!value)
            continue;
        fputs("    It is set to ", out);
        quote_for_shell(out, value);
        fputs(check(row, row->name, value) == CUPOOL_OK ? ".\n" : ", which is not valid.\n", out);
    }
}
