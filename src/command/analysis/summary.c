#include "command/analysis/summary.h"

#include "command/analysis/text.h"

/* The optional columns: for several processes, for failures, and for blocks that a reset
 * destroyed. */
struct extras {
    bool process, failures, destroyed;
};

static void add(json_t *cells, const char *text)
{
    json_array_append_new(cells, json_string(text));
}

static json_t *row_of(const struct profile *profile, const struct memory *memory,
                      struct extras extras)
{
    json_t *cells = json_array();
    if (extras.process)
        add(cells, profile->label);
    add(cells, memory->name);
    add(cells, text_count(memory->allocated.count).text);
    add(cells, text_count(memory->frees).text);
    if (extras.failures)
        add(cells, text_count(memory->failures).text);
    add(cells,
        text_share(memory->hits, memory_is_pooled(memory) ? memory->allocated.count : 0).text);
    add(cells, bytes_text(memory->highest_bytes).text);
    add(cells,
        memory_has_reserved_bytes(memory) ? bytes_text(memory->peak_reserved_bytes).text : "-");
    add(cells, bytes_text(memory->live.bytes).text);
    if (extras.destroyed)
        add(cells, bytes_text(memory->destroyed.bytes).text);
    return json_pack("{so}", "cells", cells);
}

json_t *summary_of(const struct analysis *analysis)
{
    const struct profile *end = analysis->profiles + analysis->profile_count;
    struct extras extras = {.process = analysis->profile_count > 1};
    bool complete = true;
    const char *foot = NULL;
    for (const struct profile *profile = analysis->profiles; profile < end; profile++) {
        complete &= profile->state == TRACE_COMPLETE;
        for (size_t i = 0; i < profile->memory_count; i++) {
            extras.failures |= profile->memories[i]->failures > 0;
            if (profile->memories[i]->inner_pool)
                foot = "An inner pool's reserved bytes are also among the live bytes of the "
                       "driver's memory.";
            extras.destroyed |= profile->memories[i]->destroyed.count > 0;
        }
    }

    json_t *rows = json_array();
    for (const struct profile *profile = analysis->profiles; profile < end; profile++)
        for (size_t i = 0; i < profile->memory_count; i++)
            json_array_append_new(rows, row_of(profile, profile->memories[i], extras));
    json_t *columns = json_pack(
        "[s* s s s s* s s s s s*]", extras.process ? "process" : NULL, "memory", "allocations",
        "frees", extras.failures ? "failures" : NULL, "hit rate", "peak live", "peak reserved",
        complete ? "live at exit" : "live at end", extras.destroyed ? "destroyed" : NULL);
    return json_pack("{ss so so si ss*}", "title", "Summary", "columns", columns, "rows", rows,
                     "names", 1 + extras.process, "foot",
                     json_array_size(rows) == 0 ? "No allocation was traced." : foot);
}
