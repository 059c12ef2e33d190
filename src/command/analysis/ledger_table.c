#include "command/analysis/ledger_table.h"

#include "command/analysis/text.h"

#include <stdlib.h>

static json_t *name_of(const struct part *part)
{
    const struct memory *memory = part->memory;
    switch (part->kind) {
    case PART_LIVE:
        return json_sprintf("%s: live", memory->name);
    case PART_IDLE:
        return json_sprintf("%s: idle in %s's pool", memory->name,
                            memory->inner_pool         ? memory->inner_pool
                            : memory_is_pooled(memory) ? "cupool"
                                                       : "the driver");
    case PART_CONTEXTS:
        return json_string("contexts");
    case PART_CODE:
        return json_string("code, and the driver's memory for it");
    default:
        return json_string("unexplained");
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;
    if ((a->kind == PART_UNEXPLAINED) != (b->kind == PART_UNEXPLAINED))
        return a->kind == PART_UNEXPLAINED ? 1 : -1;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : (int)a->kind - (int)b->kind;
}

json_t *ledger_table_of(const struct ledger *ledger)
{
    qsort(ledger->parts, ledger->part_count, sizeof *ledger->parts, compare_parts);
    json_t *rows = json_array();
    json_t *foot = NULL;
    for (const struct part *part = ledger->parts; part < ledger->parts + ledger->part_count; part++)
        if (part->kind == PART_UNCHARGED)
            foot = json_sprintf("The trace shows %s more than NVML did.",
                                bytes_text(part->bytes).text);
        else
            json_array_append_new(rows, json_pack("{s[oss]}", "cells", name_of(part),
                                                  bytes_text(part->bytes).text,
                                                  text_share(part->bytes, ledger->highest).text));
    json_t *title =
        json_sprintf("NVML's highest figure for device %d: %s after %s", ledger->device,
                     bytes_text(ledger->highest).text, text_time(ledger->highest_time).text);
    return json_pack("{so s[sss] so so* si}", "title", title, "columns", "held as", "bytes",
                     "share", "rows", rows, "foot", foot, "names", 1);
}
