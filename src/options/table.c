/* The options, and the values that each one takes. */
#include "options/options.h"
#include "options/signals.h"
#include "os/units.h"
#include "stats/stats.h"

#include <stdio.h>
#include <string.h>

#define YES "on yes true 1"
#define NO "off no false 0 none"

/* The index of the spellings that have this word, or `count`. */
static unsigned choice_of(const char *word, const char *const *spellings, unsigned count)
{
    unsigned choice = 0;
    while (choice < count && !is_one_of(word, spellings[choice]))
        choice++;
    return choice;
}

static bool parse_choice(const char *text, const char *const *spellings, unsigned count,
                         void *field)
{
    unsigned choice = choice_of(text, spellings, count);
    if (choice < count)
        *(unsigned *)field = choice;
    return choice < count;
}

/* A list of choices, or all or none of them, as a bit for each. */
static bool parse_set(const char *text, const char *const *spellings, unsigned count, void *field)
{
    char list[PATH_MAX];
    snprintf(list, sizeof list, "%s", text);

    unsigned set = 0;
    char *rest = list;
    for (const char *word; (word = strtok_r(rest, ",; \t", &rest));)
        set |= 1U << choice_of(word, spellings, count);
    if (is_one_of(text, "all " YES))
        set = (1U << count) - 1;
    else if (is_one_of(text, NO))
        set = 0;
    else if (set == 0 || set >> count != 0)
        return false;
    *(unsigned *)field = set;
    return true;
}

static bool parse_kinds(const char *text, void *field)
{
    enum { COUNT = KIND_ARRAY + 1 };
    const char *names[COUNT];
    for (enum kind kind = 0; kind <= KIND_ARRAY; kind++)
        names[kind] = kind_name(kind);
    /* These are only ever counted, so no word names them here. */
    names[KIND_ASYNC_PINNED] = names[KIND_ASYNC_MANAGED] = "";
    return parse_set(text, names, COUNT, field);
}

static bool parse_reuse(const char *text, void *field)
{
    /* The filler word "dependencies" is accepted and ignored, so that CUDA's own names can be
     * written out, as in "event dependencies". */
    static const char *const spellings[] = {
        "events event event_dependencies event-dependencies", "opportunistic",
        "internal internal_dependencies internal-dependencies", "dependencies"};
    const unsigned filler = 1U << REUSE_COUNT;
    unsigned set = DRIVERS_REUSE;
    if (!is_one_of(text, "driver auto default")) {
        if (!parse_set(text, spellings, REUSE_COUNT + 1, &set) || set == filler)
            return false;
        set &= ~filler;
    }
    *(unsigned *)field = set;
    return true;
}

static bool parse_target(const char *text, void *field)
{
    struct report_target *target = field;
    /* Someone who writes these means a format, not a file of that name. */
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

/* Zero is refused, since it could mean "no memory" or "no limit". */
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

/* "none" is refused: it could mean no bytes or no limit. */
static bool parse_allowance(const char *text, void *field)
{
    /* The number is UINT64_MAX, which is how CUDA's own settings say it. */
    if (!is_one_of(text, "auto unlimited max 18446744073709551615"))
        return parse_amount(text, field);
    *(struct amount *)field =
        (struct amount){.bytes = is_one_of(text, "auto") ? AUTOMATIC : UNLIMITED};
    return true;
}

static bool parse_headroom(const char *text, void *field)
{
    if (!is_one_of(text, "auto"))
        return parse_size(text, field);
    *(struct amount *)field = (struct amount){.bytes = AUTOMATIC};
    return true;
}

static bool parse_delay(const char *text, void *field)
{
    if (!is_one_of(text, "auto never off"))
        return parse_duration(text, field);
    *(uint64_t *)field = is_one_of(text, "auto") ? AUTOMATIC : NEVER;
    return true;
}

/* Each report takes the heap's lock and a file system's time, so there is a floor. */
static bool parse_interval(const char *text, void *field)
{
    uint64_t interval = is_one_of(text, "auto") ? AUTOMATIC : NEVER;
    if (!is_one_of(text, "auto never " NO) && !parse_duration(text, &interval))
        return false;
    if (interval > 0 && interval < 100 * MILLISECOND)
        return false;
    *(uint64_t *)field = interval == 0 ? NEVER : interval;
    return true;
}

static bool parse_signal(const char *text, void *field)
{
    if (!is_one_of(text, NO))
        return parse_spare_signal(text, field);
    *(int *)field = 0;
    return true;
}

static bool parse_fill(const char *text, void *field)
{
    static const char *const spellings[] = {"none off no false", "zero zeros zeroes", "junk nan"};
    return parse_choice(text, spellings, 3, field);
}

static bool parse_mode(const char *text, void *field)
{
    static const char *const spellings[] = {"default", "fast"};
    return parse_choice(text, spellings, 2, field);
}

static bool parse_free(const char *text, void *field)
{
    static const char *const spellings[] = {"sync synchronous", "deferred defer"};
    return parse_choice(text, spellings, 2, field);
}

static bool parse_pin(const char *text, void *field)
{
    static const char *const spellings[] = {"driver", "register registered", "auto"};
    return parse_choice(text, spellings, 3, field);
}

static bool parse_switch(const char *text, void *field)
{
    if (!is_one_of(text, YES " " NO))
        return false;
    *(bool *)field = is_one_of(text, YES);
    return true;
}

static bool parse_trace(const char *text, void *field)
{
    /* Binary records would garble a program's own output. */
    if (is_one_of(text, "stdout stderr -"))
        return false;
    snprintf(field, PATH_MAX, "%s",
             is_one_of(text, NO)    ? ""
             : is_one_of(text, YES) ? "cupool-%p.trace"
                                    : text);
    return true;
}

static bool parse_file_size(const char *text, void *field)
{
    struct amount limit;
    if (!parse_limit(text, &limit) || limit.percent != 0)
        return false;
    *(size_t *)field = limit.bytes;
    return true;
}

static const struct option_syntax on_or_off = {parse_switch, "a switch", "on or off"};
static const struct option_syntax trace = {parse_trace, "a file name",
                                           "off, on, or a path such as app-%p.trace"};
static const struct option_syntax file_size = {parse_file_size, "a file size", "100M, 4G or none"};
static const struct option_syntax kinds = {
    parse_kinds, "a list of kinds", "all, none, or some of device,pinned,managed,async,array"};
static const struct option_syntax target = {parse_target, "a destination",
                                            "auto, stderr, off, or a path such as report.json"};
static const struct option_syntax size = {parse_size, "a size", "0, 512M, 1.5G or 5%"};
static const struct option_syntax limit = {parse_limit, "a size above zero",
                                           "512M, 1.5G, 80% or none"};
static const struct option_syntax allowance = {parse_allowance, "a size",
                                               "0, 512M, 1.5G, 10%, auto or unlimited"};
static const struct option_syntax headroom = {parse_headroom, "a size",
                                              "0, 512M, 1.5G, 5% or auto"};
static const struct option_syntax delay = {parse_delay, "a duration",
                                           "500ms, 10s, 2min, auto or never"};
static const struct option_syntax interval = {parse_interval, "a duration of 100ms or more",
                                              "500ms, 10s, 2min, auto or never"};
static const struct option_syntax spare_signal = {
    parse_signal, "a signal that can be spared",
    "USR1, USR2, HUP, QUIT, URG, WINCH, PWR, RTMIN+3 or none"};
static const struct option_syntax fill = {parse_fill, "a fill", "none, zero or junk"};

static const struct option_syntax mode = {parse_mode, "a mode", "default or fast"};
static const struct option_syntax free_mode = {parse_free, "a way to free", "sync or deferred"};
static const struct option_syntax pin_mode = {parse_pin, "a way to pin",
                                              "auto, driver or register"};
static const struct option_syntax reuse = {
    parse_reuse, "a list of reuse policies",
    "driver, all, none, or some of events,opportunistic,internal"};

#define BY_MODE(name, field, preset, fast_preset, syntax, help) \
    {OPTION_PREFIX name, preset, &(syntax), offsetof(struct options, field), help, fast_preset}
#define OPTION(name, field, preset, syntax, help) BY_MODE(name, field, preset, NULL, syntax, help)

const struct option_row option_table[] = {
    OPTION("MODE", mode, "default", mode,
           "Whether to behave as the driver does, or to be as fast as a pool can be."),
    OPTION("POOLS", pools, "device,pinned,managed,async,array", kinds,
           "The kinds of memory to pool. The others are only counted."),
    OPTION("STATS", stats, "auto", target,
           "Where the report goes. The default is stderr, from rank 0 only."),
    OPTION("STATS_INTERVAL", stats_interval, "auto", interval,
           "How often a running job writes its report. The default is 5s for a file, else never."),
    OPTION("STATS_SIGNAL", stats_signal, "none", spare_signal,
           "The signal that makes a running job write its report."),
    OPTION("DEVICE_LIMIT", device_limit, "none", limit,
           "Most device memory to reserve on each GPU. Past it, allocation fails."),
    OPTION("PINNED_LIMIT", pinned_limit, "none", limit,
           "Most pinned memory to reserve in the process. Past it, allocation fails."),
    OPTION("CACHE_LIMIT", cache_limit, "auto", allowance,
           "Most idle bytes to keep, for each kind and device."),
    OPTION("SLACK", slack, "1%", size,
           "Most memory that live blocks may hold beyond what the driver would give them."),
    OPTION("HEADROOM", headroom, "auto", headroom,
           "Idle blocks go back while the device, or the host, has less than this free."),
    OPTION("DECAY", decay, "auto", delay, "How long a block stays idle before it goes back."),
    OPTION("NEIGHBOURS", neighbours, "on", on_or_off,
           "Whether your processes on one GPU ask each other for idle memory."),
    OPTION("DEVICE_INITIAL", device_initial, "0", size,
           "Memory of each device to reserve at first use, keep, and carve from."),
    OPTION("PINNED_INITIAL", pinned_initial, "0", size,
           "Pinned memory to reserve at first use, keep, and carve from."),
    OPTION("FILL", fill, "none", fill,
           "What new blocks hold: anything, zeros, or 0xFF bytes, which read as NaN."),
    BY_MODE("SPLIT", split, "off", "on", on_or_off,
            "Whether device blocks are carved from slabs that grow as needed."),
    BY_MODE("FREE", free, "sync", "deferred", free_mode,
            "Whether a free waits for the GPU, or is deferred and returns at once."),
    OPTION("DEFER_LIMIT", defer_limit, "auto", allowance,
           "Most bytes of deferred frees that may wait, for each kind and context."),
    BY_MODE("PIN", pin, "auto", "register", pin_mode,
            "Where pinned memory comes from: the driver, or pages that cupool registers."),
    OPTION("RELEASE_THRESHOLD", release_threshold, "auto", allowance,
           "What the default pool of cudaMallocAsync keeps across a synchronization."),
    OPTION("ASYNC_REUSE", async_reuse, "driver", reuse,
           "When that pool may reuse memory across streams."),
    OPTION("TRACE", trace, "off", trace,
           "The file that gets each allocation and free, with its call stack."),
    OPTION("TRACE_LIMIT", trace_limit, "1G", file_size,
           "The trace is condensed from half of this size, and stops at it."),
    OPTION("CHECK", check, "off", on_or_off,
           "Whether to look for overruns, writes after free and double frees."),
    OPTION("TIME_CALLS", time_calls, "off", on_or_off,
           "Whether the report has the time spent in allocation and free calls."),
    OPTION("OOM_MESSAGE", oom_message, "on", on_or_off,
           "Whether an allocation that runs out of memory is explained on stderr."),
    OPTION("NVML", nvml, "off", on_or_off,
           "Whether that message may load NVML, to name the other processes on the GPU."),
    {0},
};
