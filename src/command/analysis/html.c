#include "command/analysis/html.h"

#include "command/analysis/history_json.h"
#include "command/analysis/ledger.h"
#include "command/analysis/sources.h"
#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>

/* The build puts page/ and the chart library together, and leaves a gap for the data. */
__asm__(".pushsection .rodata\n"
        "html_page: .incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char html_page[] __attribute__((visibility("hidden")));

#define DATA_GAP "{\"data\": \"goes here\"}"

/* For the lines of one chart, and of all the processes' charts together. */
enum { SLICES_IN_A_LINE = 2000, SLICES_IN_A_PAGE = 32000, FEWEST_SLICES = 100 };

/* As [time, live, reserved]. */
static json_t *steps_of(const struct analysis *analysis, const struct timeline *timeline)
{
    size_t limit = larger(SLICES_IN_A_PAGE / analysis->profile_count, FEWEST_SLICES);
    size_t count;
    struct level *steps = timeline_steps(timeline, smaller(limit, SLICES_IN_A_LINE), &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("[fff]", (double)steps[i].time, (double)steps[i].live,
                                              (double)steps[i].reserved));
    free(steps);
    return list;
}

/* Its device is the one on which NVML charges for it, if any. */
static json_t *memory_of(const struct analysis *analysis, const struct memory *memory)
{
    return json_pack("{ss ss si sb sb sf so}", "name", memory->name, "kind",
                     memory->inner_pool ? memory->inner_pool : kind_name(memory->kind), "device",
                     kind_is_charged(memory->kind) ? memory->device : NO_DEVICE, "isInner",
                     memory->inner_pool != NULL, "reserves", memory_has_reserved_bytes(memory),
                     "peak", (double)memory->highest_bytes, "steps",
                     steps_of(analysis, &memory->timeline));
}

/* Times are in nanoseconds. */
static void add_drawings(struct analysis *analysis, const struct profile *profile, json_t *process)
{
    json_t *memories = json_array();
    for (size_t i = 0; i < profile->memory_count; i++)
        json_array_append_new(memories, memory_of(analysis, profile->memories[i]));
    json_t *charges = json_array();
    FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
        json_array_append_new(charges, json_pack("{si so}", "device", ledger->device, "steps",
                                                 steps_of(analysis, &ledger->timeline)));
    json_object_set_new(process, "memories", memories);
    json_object_set_new(process, "charges", charges);
    json_object_set_new(process, "history", history_json(profile));
    uint64_t delay = profile->start - analysis_start(analysis);
    json_object_set_new(process, "delay", json_real((double)delay));
    json_object_set_new(process, "duration", json_real((double)profile->duration));
    if (profile->is_condensed)
        json_object_set_new(process, "condensedFrom", json_real((double)profile->condensed_from));
}

void html_write(FILE *out, struct analysis *analysis, json_t *document)
{
    json_t *processes = json_object_get(document, "processes");
    for (size_t i = 0; i < analysis->profile_count; i++)
        add_drawings(analysis, &analysis->profiles[i], json_array_get(processes, i));
    json_object_set_new(document, "notes", document_notes(&analysis->symbols));
    if (!analysis->omits_source)
        json_object_set_new(document, "sources", sources_of(analysis, document));

    const char *gap = strstr(html_page, DATA_GAP);
    fwrite(html_page, 1, (size_t)(gap - html_page), out);
    char *data = storage_check(
        json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(17)));
    /* Within a script, only a '<' can mean something to the HTML parser. */
    for (const char *letter = data; *letter; letter++) {
        if (*letter == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(*letter, out);
    }
    free(data);
    fputs(gap + strlen(DATA_GAP), out);
}
