/* Writes the counters as text or JSON, both from one list of fields. Numbers are built from
 * integers, because the program's locale may have a decimal comma. */
#pragma once

#include "report/process.h"
#include "stats/stats.h"

#include <stdio.h>

struct report {
    const struct process *process;
    const struct stats *pools;
    size_t pool_count;
};

void emit_text(FILE *out, const struct report *report);
void emit_json(FILE *out, const struct report *report);
