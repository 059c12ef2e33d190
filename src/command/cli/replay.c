/* cupool replay. */
#include "command/replay/replay.h"
#include "command/cli/commands.h"
#include "command/cli/settings.h"
#include "command/reader/progress.h"
#include "os/message.h"
#include "os/quote.h"
#include "os/table.h"
#include "stats/fields.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static const char help[] =
    "Usage: cupool replay TRACE [OPTION...]\n\n"
    "Runs a trace through cupool's pools, with no GPU, and prints the hits and the reserved "
    "memory\n"
    "beside the recorded ones. The settings are the recorded run's, but for those that a CUPOOL_*\n"
    "variable or an option gives. The options are those of cupool run; `cupool options` lists "
    "them.\n";

static const struct table heading = {.left_columns = 1, .widths = {26, 14, 14}};
static const struct table figures = {.indent = 2, .left_columns = 1, .widths = {24, 14, 14}};

static void print_row(const char *label, uint64_t recorded, uint64_t replayed, enum unit unit)
{
    table_print_row(stdout, &figures, label, field_text(recorded, unit).text,
                    field_text(replayed, unit).text, NULL);
}

static void print_comparison(const struct stats *recorded, const struct stats *replayed)
{
    table_print_row(stdout, &heading, memory_name(recorded->kind, recorded->device).text,
                    "recorded", "replayed", NULL);
    print_row("allocations", recorded->allocations, replayed->allocations, UNIT_COUNT);
    if (recorded->failures + replayed->failures > 0)
        print_row("failed allocations", recorded->failures, replayed->failures, UNIT_COUNT);
    print_row("hits", recorded->hits, replayed->hits, UNIT_COUNT);
    print_row("hit rate", share_of(recorded->hits, recorded->allocations),
              share_of(replayed->hits, replayed->allocations), UNIT_SHARE);
    print_row("peak reserved", recorded->peak_reserved_bytes, replayed->peak_reserved_bytes,
              UNIT_BYTES);
    print_row("peak reserved, in bytes", recorded->peak_reserved_bytes,
              replayed->peak_reserved_bytes, UNIT_COUNT);
}

static void print_changes(const struct replay_result *result)
{
    const struct setting *settings = result->settings;
    bool any = false;
    for (size_t i = 0; i < options_count(); i++) {
        if (!settings[i].differs)
            continue;
        const struct option_row *row = &option_table[i];
        const char *value = getenv(row->name);
        printf("%s is ", row->name);
        quote_for_shell(stdout, value && *value ? value : option_preset(row, result->options.mode));
        fputs(", and was ", stdout);
        quote_for_shell(stdout, settings[i].recorded && *settings[i].recorded
                                    ? settings[i].recorded
                                    : option_preset(row, result->recorded_mode));
        puts(".");
        any = true;
    }
    if (!any)
        puts("The settings are the recorded run's.");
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
    print_changes(result);
    if (result->was_condensed)
        printf("This is only the first %s of the run. Then the trace reached half of "
               "CUPOOL_TRACE_LIMIT,\nand no longer has each call.\n",
               field_text(result->condensed_at, UNIT_TIME).text);
    else if (state != TRACE_COMPLETE)
        printf("The trace %s, so this is only the start of the run.\n",
               state == TRACE_CUT ? "is cut" : "stopped at CUPOOL_TRACE_LIMIT");
    if (had_failures)
        puts("Calls that failed in the recorded run are not made again.");
    if (result->had_async)
        puts("Stream-ordered allocations are the driver's, and are left out.");
    if (result->had_arrays)
        puts("CUDA arrays are left out, since a trace doesn't have their shapes.");
    if (result->had_other_kinds)
        puts("Memory of cuMemCreate, of graphs and of cuMemHostRegister is never pooled, and is "
             "left out.");
    if (result->had_inner_pools)
        puts("Blocks of the program's own pools are left out: cupool serves only those pools.");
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
        progress_hide();
        if (status == CUPOOL_OK)
            print_result(result, reader_state(reader));
        reader_close(reader);
    }
    fclose(file);
    return status;
}

static cupool_status replay_words(char **arguments)
{
    bool wants_help;
    cupool_status status =
        settings_apply(&(struct known_flag){0}, arguments, FLAGS_ANYWHERE, &wants_help);
    if (status != CUPOOL_OK)
        return status;
    if (wants_help) {
        fputs(help, stdout);
        return CUPOOL_OK;
    }
    if (!arguments[1] || arguments[2])
        return FAIL_USAGE("replay", "one TRACE is needed");
    options_check_names();
    return replay_file(arguments[1]);
}

int run_replay(char **arguments)
{
    cupool_status status = replay_words(arguments);
    if (status != CUPOOL_OK)
        message("%s", cupool_error_message());
    return (int)status;
}
