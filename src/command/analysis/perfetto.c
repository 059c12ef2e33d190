#include "command/analysis/perfetto.h"

#include "command/analysis/findings.h"
#include "command/analysis/ledger.h"
#include "command/analysis/sites.h"
#include "os/units.h"

#include <stdlib.h>

struct track {
    FILE *out;
    struct symbols *symbols;
    const struct profile *profile;
    json_int_t number; /* stands for the pid, which processes on different hosts may share */
    uint64_t delay;
    size_t written;
};

static void emit(struct track *track, const char *phase, const char *name, uint64_t time,
                 uint64_t thread, json_t *arguments)
{
    double microseconds = ((double)track->delay + (double)time) / MICROSECOND;
    json_t *event = json_pack("{ss ss sf sI sI so}", "ph", phase, "name", name, "ts", microseconds,
                              "pid", track->number, "tid", (json_int_t)thread, "args", arguments);
    fputs(track->written++ > 0 ? ",\n" : "\n", track->out);
    json_dumpf(event, track->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static json_t *number_of(uint64_t number)
{
    return number <= INT64_MAX ? json_integer((json_int_t)number) : json_real((double)number);
}

static void emit_levels(struct track *track, const char *name, const struct timeline *timeline,
                        const char *live, const char *reserved)
{
    size_t count;
    struct level *steps = timeline_steps(timeline, TIMELINE_SLICE_LIMIT, &count);
    for (size_t i = 0; i < count; i++)
        emit(track, "C", name, steps[i].time, 0,
             json_pack("{so so}", live, number_of(steps[i].live), reserved,
                       number_of(steps[i].reserved)));
    free(steps);
}

static json_t *arguments_of(struct track *track, enum mark mark, const struct trace_event *event)
{
    static const char *const causes[] = {[FLUSH_OUT_OF_MEMORY] = "out of memory",
                                         [FLUSH_TRIM] = "cupool_trim",
                                         [FLUSH_QUERY] = "cudaMemGetInfo",
                                         [FLUSH_DUE] = "idle blocks were due"};
    json_t *arguments = json_object();
    if (event->pool) {
        const struct memory *memory = profile_memory(track->profile, event->pool);
        json_object_set_new(arguments, "memory", json_string(memory->name));
        json_object_set_new(arguments, "bytes", number_of(event->size));
    }
    if (event->stack) {
        const struct site *site = sites_find(track->symbols, &track->profile->stacks[event->stack]);
        if (site->function)
            json_object_set_new(arguments, "function", json_string(site->function));
        json_object_set_new(arguments, "location", json_string(site->location));
    }
    if (mark == MARK_FLUSH && event->detail < sizeof causes / sizeof *causes)
        json_object_set_new(arguments, "cause", json_string(causes[event->detail]));
    if (mark == MARK_FLUSH && event->device != NO_DEVICE)
        json_object_set_new(arguments, "device", json_integer(event->device));
    if (mark == MARK_OF_PROGRAM)
        json_object_set_new(arguments, "number", number_of(event->count));
    if (mark == MARK_FAILURE && !event->pool)
        json_object_set_new(arguments, "out of memory in",
                            json_string(track->profile->names[event->name]));
    if (mark == MARK_FAILURE && event->pool)
        json_object_set_new(arguments, "CUresult", number_of(event->detail));
    if (mark == MARK_FINDING)
        json_object_set_new(arguments, "bug", json_string(findings_bug_name(event->detail)));
    return arguments;
}

static void emit_marks(struct track *track, enum mark mark)
{
    static const char *const names[] = {
        [MARK_MISS] = "miss",   [MARK_FAILURE] = "failure", [MARK_FLUSH] = "flush",
        [MARK_RESET] = "reset", [MARK_FORK] = "fork",       [MARK_FINDING] = "finding"};
    const struct marks *marks = &track->profile->marks[mark];
    for (size_t i = 0; i < marks->count; i++) {
        const struct trace_event *event = &marks->events[i];
        json_t *arguments = arguments_of(track, mark, event);
        if (marks->stride_bits > 0)
            json_object_set_new(arguments, "one in", number_of(UINT64_C(1) << marks->stride_bits));
        emit(track, "i", mark == MARK_OF_PROGRAM ? track->profile->names[event->name] : names[mark],
             event->time, event->thread, arguments);
    }
}

void perfetto_write(FILE *out, struct analysis *analysis, json_t *document)
{
    struct track track = {.out = out, .symbols = &analysis->symbols};
    fputs("{\"traceEvents\": [", out);
    for (size_t i = 0; i < analysis->profile_count; i++) {
        const struct profile *profile = track.profile = &analysis->profiles[i];
        track.number++;
        track.delay = analysis_delay(analysis, profile);
        emit(&track, "M", "process_name", 0, 0,
             json_pack("{so}", "name", json_sprintf("%s: %s", profile->label, profile->command)));
        for (size_t j = 0; j < profile->memory_count; j++)
            emit_levels(&track, profile->memories[j]->name, &profile->memories[j]->timeline, "live",
                        "reserved");
        FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
            emit_levels(&track, cell_of("NVML %d", ledger->device).text, &ledger->timeline,
                        "explained", "charged");
        for (enum mark mark = 0; mark < MARK_COUNT; mark++)
            emit_marks(&track, mark);

        json_t *process = json_array_get(json_object_get(document, "processes"), i);
        json_t *warning = json_object_get(process, "warning");
        emit(&track, "i", warning ? "the trace stops" : "exit", profile->duration, profile->pid,
             json_pack("{sO*}", "warning", warning));
    }
    fputs("\n]}\n", out);
}
