#include "command/analysis/html.h"

#include "command/analysis/flame.h"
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

enum { SLICES_IN_A_CHART = 2000 };

static json_t *steps_of(const struct memory *memory)
{
    size_t count;
    struct level *steps = timeline_steps(&memory->timeline, SLICES_IN_A_CHART, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("[fff]", (double)steps[i].time / SECOND,
                                              (double)steps[i].live, (double)steps[i].reserved));
    free(steps);
    return list;
}

static json_t *memory_of(struct symbols *symbols, const struct profile *profile,
                         const struct memory *memory)
{
    return json_pack("{ss ss sb sf sf sf sf sf sf sf sf sf so so}", "name", memory->name, "kind",
                     memory->inner_pool ? "inner" : kind_name(memory->kind), "pooled",
                     memory_is_pooled(memory), "capacity", (double)memory->capacity, "peak",
                     (double)memory->peak_bytes, "peakTime", (double)memory->peak_time / SECOND,
                     "peakReserved", (double)memory->peak_reserved_bytes, "allocations",
                     (double)memory->allocated.count, "cumulative", (double)memory->allocated.bytes,
                     "hits", (double)memory->hits, "live",
                     (double)(memory->live.bytes - memory->lent.bytes), "liveBlocks",
                     (double)(memory->live.count - memory->lent.count), "steps", steps_of(memory),
                     "flame", flame_of(symbols, profile, memory));
}

static void add_drawings(struct analysis *analysis, const struct profile *profile, json_t *process)
{
    json_t *memories = json_array();
    for (size_t i = 0; i < profile->memory_count; i++)
        json_array_append_new(memories,
                              memory_of(&analysis->symbols, profile, profile->memories[i]));
    json_object_set_new(process, "memories", memories);
    json_object_set_new(process, "delay",
                        json_real((double)analysis_delay(analysis, profile) / SECOND));
    json_object_set_new(process, "duration", json_real((double)profile->duration / SECOND));
}

void html_write(FILE *out, struct analysis *analysis, json_t *document)
{
    json_t *processes = json_object_get(document, "processes");
    for (size_t i = 0; i < analysis->profile_count; i++)
        add_drawings(analysis, &analysis->profiles[i], json_array_get(processes, i));
    json_object_set_new(document, "notes", document_notes(&analysis->symbols));

    const char *gap = strstr(html_page, DATA_GAP);
    fwrite(html_page, 1, (size_t)(gap - html_page), out);
    char *data = storage_check(
        json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)));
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
