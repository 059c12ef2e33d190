/* cupool replay. */
#include "replay/replay.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "os/message.h"
#include "os/sizes.h"

#include <errno.h>
#include <inttypes.h>
#include <utlist.h>

static const char help[] =
    "Usage: cupool replay TRACE [OPTION...]\n\n"
    "Runs a trace through cupool's pools, with no GPU, and prints the hits and the reserved "
    "memory\n"
    "beside the recorded ones. The settings are the recorded run's, but for those that a CUPOOL_*\n"
    "variable or an option gives. The options are those of cupool run; `cupool options` lists "
    "them.\n";

static void print_counts(const char *label, uint64_t recorded, uint64_t replayed)
{
    printf("  %-24s%14" PRIu64 "%14" PRIu64 "\n", label, recorded, replayed);
}

/* Rounded down, as in the report. */
static double hit_rate(const struct stats *stats)
{
    uint64_t thousandths = stats->allocations > 0 ? stats->hits * 1000 / stats->allocations : 0;
    return (double)thousandths / 10;
}

static void print_comparison(const struct stats *recorded, const struct stats *replayed)
{
    char heading[32];
    snprintf(heading, sizeof heading, recorded->device == NO_DEVICE ? "%s" : "%s %d",
             kind_name(recorded->kind), recorded->device);
    printf("%-26s%14s%14s\n", heading, "recorded", "replayed");
    print_counts("allocations", recorded->allocations, replayed->allocations);
    if (recorded->failures + replayed->failures > 0)
        print_counts("failed allocations", recorded->failures, replayed->failures);
    print_counts("hits", recorded->hits, replayed->hits);
    printf("  %-24s%13.1f%%%13.1f%%\n", "hit rate", hit_rate(recorded), hit_rate(replayed));
    printf("  %-24s%14s%14s\n", "peak reserved", bytes_text(recorded->peak_reserved_bytes).text,
           bytes_text(replayed->peak_reserved_bytes).text);
    print_counts("peak reserved, in bytes", recorded->peak_reserved_bytes,
                 replayed->peak_reserved_bytes);
}

static void print_result(const struct replay_result *result, enum trace_state state)
{
    const struct comparison *each;
    bool had_failures = false;
    LL_FOREACH (result->comparisons, each) {
        print_comparison(&each->recorded, &each->replayed);
        had_failures |= each->recorded.failures > 0;
    }
    if (!result->comparisons)
        puts("The trace has no allocation that cupool's pools serve.");
    if (state != TRACE_COMPLETE)
        printf("The trace %s, so this is only the start of the run.\n",
               state == TRACE_CUT ? "is cut" : "stopped at CUPOOL_TRACE_LIMIT");
    if (had_failures)
        puts("Calls that failed in the recorded run are not made again.");
    if (result->had_async)
        puts("Stream-ordered allocations are the driver's, and are left out.");
    if (result->had_threads)
        puts("The calls of several threads ran one at a time, in the recorded order.");
    if (result->options.free == FREE_DEFERRED)
        puts("Frees ran as with --free sync: what a deferred one saves depends on the GPU's pace.");
}

static cupool_status replay_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", path, strerror(errno));
    struct reader *reader;
    cupool_status status = reader_open(file, path, &reader);
    if (status == CUPOOL_OK) {
        const struct replay_result *result;
        status = replay_trace(reader, &result);
        if (status == CUPOOL_OK)
            print_result(result, reader_state(reader));
        reader_close(reader);
    }
    fclose(file);
    return status;
}

static cupool_status replay_words(char **words)
{
    cupool_status status = settings_apply(words, &words);
    const char *path = status == CUPOOL_OK && words ? *words : NULL;
    if (path)
        status = settings_apply(words + 1, &words);
    if (status != CUPOOL_OK)
        return status;
    if (!words) {
        fputs(help, stdout);
        return CUPOOL_OK;
    }
    if (!path || *words)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "one TRACE is needed; try cupool replay --help");
    return replay_file(path);
}

int run_replay(int count, char **arguments)
{
    (void)count;
    cupool_status status = replay_words(arguments + 1);
    if (status != CUPOOL_OK)
        message("%s", cupool_error_message());
    return (int)status;
}
