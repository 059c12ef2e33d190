#include "options/signals.h"

#include "options/quantity.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct {
    int number;
    const char *name;
} named[] = {{SIGUSR1, "usr1"}, {SIGUSR2, "usr2"},   {SIGHUP, "hup"}, {SIGQUIT, "quit"},
             {SIGURG, "urg"},   {SIGWINCH, "winch"}, {SIGPWR, "pwr"}};

static bool is_name(const char *text, const char *name)
{
    char spellings[64];
    snprintf(spellings, sizeof spellings, "%s sig%s", name, name);
    return is_one_of(text, spellings);
}

static bool is_real_time_name(const char *text, const char *end, int offset)
{
    char name[24];
    snprintf(name, sizeof name, "%s%+d", end, offset);
    return is_name(text, name) || (offset == 0 && is_name(text, end));
}

static bool is_spare_signal(const char *text, int number)
{
    char digits[12];
    snprintf(digits, sizeof digits, "%d", number);
    bool by_number = strcmp(text, digits) == 0;
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (named[i].number == number)
            return by_number || is_name(text, named[i].name);
    return number >= SIGRTMIN &&
           (by_number || is_real_time_name(text, "rtmin", number - SIGRTMIN) ||
            is_real_time_name(text, "rtmax", number - SIGRTMAX));
}

bool parse_spare_signal(const char *text, int *number)
{
    /* A leading dash is allowed, as in kill -USR1. */
    text += *text == '-';
    for (int candidate = 1; candidate <= SIGRTMAX; candidate++) {
        if (is_spare_signal(text, candidate)) {
            *number = candidate;
            return true;
        }
    }
    return false;
}
