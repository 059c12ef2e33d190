/* The keys are in docs/reference/compare.md. Within a version they may be added, never changed. */
#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "command/compare/result.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { VERSION = 1 };

static const struct {
    const char *verdict, *reason;
} names[FINDING_COUNT] = {
    [FOUND_FASTER] = {"faster", NULL},
    [FOUND_SLOWER] = {"slower", NULL},
    [FOUND_NO_ALLOCATIONS] = {"no_gain", "no_allocations"},
    [FOUND_OWN_POOL] = {"no_gain", "own_pool"},
    [FOUND_COSTLY_CALLS] = {"no_gain", "costly_calls"},
    [FOUND_NOTHING_POOLABLE] = {"no_gain", "nothing_poolable"},
    [FOUND_CHEAP_CALLS] = {"no_gain", "cheap_calls"},
    [FOUND_NOISE] = {"unclear", "noise"},
    [FOUND_UNEXPLAINED] = {"unclear", "unexplained"},
    [FOUND_BARE_OUTPUT_VARIES] = {"unclear", "bare_output_varies"},
    [FOUND_BARE_ENDING_VARIES] = {"unclear", "bare_ending_varies"},
    [FOUND_OUTPUT_DIFFERS] = {"different", "output"},
    [FOUND_ENDING_DIFFERS] = {"different", "ending"},
    [FOUND_FAILURE] = {"failed", NULL},
    [FOUND_NO_CUDA] = {"no_cuda", NULL},
};

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, storage_check(value));
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *seconds(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / SECOND);
}

/* The text must be UTF-8 already. */
static json_t *text_or_null(const char *text)
{
    return text ? json_string(text) : json_null();
}

static json_t *times(const uint64_t *values, size_t length)
{
    json_t *array = json_array();
    for (size_t i = 0; i < length; i++)
        json_array_append_new(array, seconds(values[i]));
    return array;
}

static json_t *difference_object(const struct difference *difference)
{
    return json_pack("{so so so so}", "lines", count(difference->count), "first_line",
                     count(difference->first), "expected", text_or_null(difference->expected),
                     "found", text_or_null(difference->found));
}

static void add_figures(json_t *object, const struct figures *sums)
{
    set(object, "processes", count(sums->reports));
    set(object, "incomplete_reports", count(sums->unfinished + sums->unread));
    set(object, "allocations", count(sums->allocations));
    set(object, "failures", count(sums->failures));
    set(object, "hits", count(sums->hits));
    set(object, "peak_gpu_bytes", count(sums->peak_live[0]));
    set(object, "peak_gpu_reserved_bytes", count(sums->peak_reserved[0]));
    set(object, "peak_pinned_bytes", count(sums->peak_live[1]));
    set(object, "peak_pinned_reserved_bytes", count(sums->peak_reserved[1]));
    json_t *by_kind = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (sums->kinds[kind].allocations > 0 && !kind_is_async(kind))
            set(by_kind, kind_name(kind), seconds(sums->kinds[kind].driver_time));
    set(object, "driver_seconds", by_kind);
}

static json_t *side_object(const struct result *result, enum side side)
{
    static const char *const matches[] = {[MATCH_SAME] = "same",
                                          [MATCH_BUT_NUMBERS] = "numbers_vary",
                                          [MATCH_UNKNOWN] = "unknown",
                                          [MATCH_DIFFERENT] = "different"};
    const struct runs *runs = &result->evidence->sides[side];
    const struct difference *difference = &result->printouts->differences[side];
    int status = runs->status;
    json_t *object = json_object();
    set(object, "wall_seconds", times(runs->wall_times, runs->count));
    set(object, "call_seconds", times(runs->call_times, runs->count));
    set(object, "exit_status", WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : json_null());
    set(object, "signal", WIFEXITED(status) ? json_null() : json_integer(WTERMSIG(status)));
    set(object, "ended_differently", json_boolean(runs->ended_differently));
    set(object, "output", json_string(matches[runs->output]));
    set(object, "difference", difference->count > 0 ? difference_object(difference) : json_null());
    add_figures(object, &runs->figures);
    return object;
}

void result_print_json(const struct result *result)
{
    const struct evidence *evidence = result->evidence;
    const struct verdict *verdict = &result->verdict;
    const char *kept = result->kept_folder;
    char *folder = kept ? text_printable(kept, strlen(kept)) : NULL;
    json_t *top = json_object();
    set(top, "version", json_integer(VERSION));
    set(top, "command", json_string(result->command));
    set(top, "verdict", json_string(names[verdict->finding].verdict));
    set(top, "reason", text_or_null(names[verdict->finding].reason));
    set(top, "sentence", json_string(result->sentence));
    set(top, "mode", json_string(evidence->sides[verdict->side].name));
    set(top, "recommended_command", text_or_null(result->line_to_copy));
    set(top, "speedup",
        verdict_has_failure(evidence)
            ? json_null()
            : json_pack("{sf sf sf}", "ratio", verdict->speedup.ratio, "low", verdict->speedup.low,
                        "high", verdict->speedup.high));
    set(top, "framework", text_or_null(evidence->framework));
    set(top, "rounds", count(evidence->sides[SIDE_BARE].count));
    set(top, "warm_up_seconds", seconds(evidence->warm_up_time));
    set(top, "output_lines", count(result->printouts->lines));
    set(top, "output_folder", text_or_null(folder));
    json_t *modes = json_object();
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (evidence->sides[side].count > 0)
            set(modes, evidence->sides[side].name, side_object(result, side));
    set(top, "modes", modes);
    json_dumpf(top, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(top);
    free(folder);
}
