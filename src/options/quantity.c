#include "options/quantity.h"

#include "os/units.h"

#include <string.h>

struct unit {
    const char *spellings;
    uint64_t factor;
};

static const struct unit size_units[] = {
    {"b byte bytes", 1},  {"k kb ki kib", KIB}, {"m mb mi mib", MIB},
    {"g gb gi gib", GIB}, {"t tb ti tib", TIB}, {NULL, 0},
};

static const struct unit time_units[] = {
    {"ms msec millisecond milliseconds", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", 60 * SECOND},
    {"h hr hour hours", 3600 * SECOND},
    {NULL, 0},
};

static int lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool is_one_of(const char *text, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        size_t same = 0;
        while (same < length && lower_case(text[same]) == words[same])
            same++;
        if (same == length && text[length] == '\0')
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

/* Reads digits with at most one decimal point. Returns the unit behind them, or NULL. A long
 * double holds every 64-bit integer exactly. */
static const char *read_number(const char *text, long double *number)
{
    long double digits = 0;
    long double scale = 1;
    bool any_digit = false;
    bool in_fraction = false;
    for (;; text++) {
        if (*text >= '0' && *text <= '9') {
            digits = digits * 10 + (*text - '0');
            scale *= in_fraction ? 10 : 1;
            any_digit = true;
        } else if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            break;
        }
    }
    *number = digits / scale;
    return any_digit ? text + strspn(text, " \t") : NULL;
}

static bool apply_unit(long double number, const char *name, const struct unit *units,
                       uint64_t *result)
{
    while (units->spellings && !is_one_of(name, units->spellings))
        units++;
    long double scaled = number * (long double)units->factor + 0.5L;
    if (!units->spellings || !(scaled < 0x1p63L))
        return false;
    *result = (uint64_t)scaled;
    /* A fraction of a byte means that the unit was left out. */
    return units->factor > 1 || (long double)*result == number;
}

bool parse_amount(const char *text, struct amount *amount)
{
    long double number;
    const char *unit = read_number(text, &number);
    if (!unit)
        return false;
    if (strcmp(unit, "%") == 0 && number <= 100) {
        *amount = (struct amount){.percent = (double)number};
        return true;
    }
    uint64_t bytes;
    if (!apply_unit(number, *unit ? unit : "b", size_units, &bytes))
        return false;
    /* A small number with no unit, such as 2 or 512, is refused: a G, an M or a % was surely
     * meant. */
    if (*unit == '\0' && bytes > 0 && bytes < KIB)
        return false;
    *amount = (struct amount){.bytes = bytes};
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    long double number;
    const char *unit = read_number(text, &number);
    return unit && apply_unit(number, *unit ? unit : "s", time_units, nanoseconds);
}

size_t amount_of(struct amount amount, size_t memory)
{
    return amount.bytes + (size_t)((double)memory * amount.percent / 100);
}
