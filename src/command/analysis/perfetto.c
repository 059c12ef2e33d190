#include "command/analysis/perfetto.h"

#include "command/analysis/findings.h"
#include "command/analysis/ledger.h"
#include "command/analysis/sites.h"
#include "os/units.h"

#include <inttypes.h>
#include <stdlib.h>

/* torch.profiler counts from the last multiple of this, a quarter of a year, since 1970. Perfetto
 * reads a time as a double, which couldn't hold the nanoseconds of a longer span. */
#define PROFILER_PERIOD (UINT64_C(7889238) * SECOND)

enum { HIGHEST_LINUX_PID = 1 << 22 };

struct track {
    FILE *out;
    struct symbols *symbols;
    const struct profile *profile;
    uint64_t pid;
    uint64_t start; /* of the trace, in nanoseconds since the file's base time */
    size_t written;
};

static void write_and_release(FILE *out, json_t *value)
{
    json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static void emit(struct track *track, const char *phase, const char *name, uint64_t time,
                 uint64_t thread, json_t *arguments)
{
    fprintf(track->out, "%s\n{\"ph\":\"%s\",\"name\":", track->written++ > 0 ? "," : "", phase);
    write_and_release(track->out, json_string(name));
    /* In microseconds, and not by way of a double, so that each nanosecond is kept. */
    uint64_t since_base = track->start + time;
    fprintf(track->out,
            ",\"ts\":%" PRIu64 ".%03" PRIu64 ",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"args\":",
            since_base / MICROSECOND, since_base % MICROSECOND, track->pid, thread);
    write_and_release(track->out, arguments);
    fputc('}', track->out);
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

static uint64_t base_time(const struct analysis *analysis)
{
    uint64_t first = analysis_start(analysis);
    return first - first % PROFILER_PERIOD;
}

/* The real pid puts a process's events among its profiler's. Processes of different hosts may share
 * one, and then all but the first get a number that no process has. */
static uint64_t pid_of(const struct analysis *analysis, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (analysis->profiles[i].pid == analysis->profiles[index].pid)
            return HIGHEST_LINUX_PID + index;
    return analysis->profiles[index].pid;
}

void perfetto_write(FILE *out, struct analysis *analysis, json_t *document)
{
    struct track track = {.out = out, .symbols = &analysis->symbols};
    uint64_t base = base_time(analysis);
    fputs("{\"traceEvents\": [", out);
    for (size_t i = 0; i < analysis->profile_count; i++) {
        const struct profile *profile = track.profile = &analysis->profiles[i];
        track.pid = pid_of(analysis, i);
        track.start = profile->start - base;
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
    fprintf(out, "\n], \"baseTimeNanoseconds\": %" PRIu64 "}\n", base);
}
