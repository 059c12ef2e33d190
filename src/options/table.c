/* The options, and the values that each one takes. */
#include "options/options.h"
#include "stats/stats.h"

#include <stdio.h>
#include <string.h>

#define YES "on yes true 1"
#define NO "off no false 0 none"

/* The bits of the kinds in a list, or 0 if anything else is in it. */
static unsigned kinds_in(const char *text)
{
    char list[PATH_MAX];
    snprintf(list, sizeof list, "%s", text);

    unsigned kinds = 0;
    char *rest = list;
    for (const char *word; (word = strtok_r(rest, ",; \t", &rest));) {
        enum kind kind = 0;
        while (kind < KIND_COUNT && !is_one_of(word, kind_name(kind)))
            kind++;
        if (kind == KIND_COUNT)
            return 0;
        kinds |= 1U << kind;
    }
    return kinds;
}

static bool parse_kinds(const char *text, void *field)
{
    unsigned kinds = is_one_of(text, "all " YES) ? (1U << KIND_COUNT) - 1 : kinds_in(text);
    if (kinds == 0 && !is_one_of(text, NO))
        return false;
    *(unsigned *)field = kinds;
    return true;
}

static bool parse_target(const char *text, void *field)
{
    struct report_target *target = field;
    /* These name a form, and no one who writes them wants a file of that name. */
    if (is_one_of(text, "json text"))
        return false;
    if (is_one_of(text, "auto"))
        target->where = REPORT_RANK_0;
    else if (is_one_of(text, "stderr " YES))
        target->where = REPORT_STDERR;
    else if (is_one_of(text, NO))
        target->where = REPORT_OFF;
    else
        target->where = REPORT_FILE;
    snprintf(target->path, sizeof target->path, "%s",
             is_one_of(text, "stdout") ? "/dev/stdout" : text);
    return true;
}

static bool parse_size(const char *text, void *field)
{
    return parse_amount(is_one_of(text, NO) ? "0" : text, field);
}

/* Zero is refused: half of those who write it mean "no limit". */
static bool parse_limit(const char *text, void *field)
{
    struct amount limit = {.bytes = UNLIMITED};
    if (!is_one_of(text, "none off unlimited") && !parse_amount(text, &limit))
        return false;
    if (limit.bytes == 0 && limit.percent == 0)
        return false;
    *(struct amount *)field = limit;
    return true;
}

/* "none" is refused: it could mean no cache or no limit. */
static bool parse_cache_limit(const char *text, void *field)
{
    if (!is_one_of(text, "auto unlimited"))
        return parse_amount(text, field);
    *(struct amount *)field =
        (struct amount){.bytes = is_one_of(text, "auto") ? AUTOMATIC : UNLIMITED};
    return true;
}

static bool parse_delay(const char *text, void *field)
{
    if (!is_one_of(text, "never off"))
        return parse_duration(text, field);
    *(uint64_t *)field = NEVER;
    return true;
}

static bool parse_fill(const char *text, void *field)
{
    if (is_one_of(text, "none off no false"))
        *(enum fill *)field = FILL_NONE;
    else if (is_one_of(text, "zero zeros zeroes"))
        *(enum fill *)field = FILL_ZERO;
    else if (is_one_of(text, "junk nan"))
        *(enum fill *)field = FILL_JUNK;
    else
        return false;
    return true;
}

static const struct option_syntax kinds = {parse_kinds, "a list of kinds",
                                           "all, none, or some of device,pinned,managed,async"};
static const struct option_syntax target = {parse_target, "a destination",
                                            "auto, stderr, off, or a path such as report.json"};
static const struct option_syntax size = {parse_size, "a size", "0, 512M, 1.5G or 5%"};
static const struct option_syntax limit = {parse_limit, "a size above zero",
                                           "512M, 1.5G, 80% or none"};
static const struct option_syntax cache_limit = {parse_cache_limit, "a size",
                                                 "0, 512M, 1.5G, 10%, auto or unlimited"};
static const struct option_syntax delay = {parse_delay, "a duration", "500ms, 10s, 2min or never"};
static const struct option_syntax fill = {parse_fill, "a fill", "none, zero or junk"};

#define OPTION(name, field, preset, syntax, help) \
    {"CUPOOL_" name, preset, &(syntax), offsetof(struct options, field), help}

const struct option_row option_table[] = {
    OPTION("POOLS", pools, "device,pinned,managed,async", kinds,
           "The kinds of memory to pool. The others are only counted."),
    OPTION("STATS", stats, "auto", target,
           "Where the report goes. The default is stderr, from rank 0 only."),
    OPTION("DEVICE_LIMIT", device_limit, "none", limit,
           "Most device memory to reserve on each GPU. Past it, allocation fails."),
    OPTION("PINNED_LIMIT", pinned_limit, "none", limit,
           "Most pinned memory to reserve in the process. Past it, allocation fails."),
    OPTION("CACHE_LIMIT", cache_limit, "auto", cache_limit,
           "Most idle bytes to keep, for each kind and device."),
    OPTION("SLACK", slack, "1%", size,
           "Most memory that live blocks may hold beyond what the driver would give them."),
    OPTION("HEADROOM", headroom, "5%", size,
           "Idle blocks go back while the device, or the host, has less than this free."),
    OPTION("DECAY", decay, "10s", delay, "How long a block stays idle before it goes back."),
    OPTION("PINNED_INITIAL", pinned_initial, "0", size,
           "Pinned memory to reserve at first use, keep, and carve from."),
    OPTION("FILL", fill, "none", fill,
           "What new blocks hold: anything, zeros, or 0xFF bytes, which read as NaN."),
    {0},
};
