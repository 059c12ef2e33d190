/* A call stack of a trace. */
#pragma once

#include "command/analysis/address_space.h"
#include "command/analysis/symbols.h"

struct stack {
    struct call **calls; /* innermost first; its owner frees the array */
    size_t count;
    const struct site *site; /* NULL until sites_find has been called */
};

/* `names` are the trace's so far, by number, as texts that the symbols keep. */
struct stack stack_of_record(const struct trace_record *record, const char *const *names,
                             const struct address_space *space, struct symbols *symbols);
