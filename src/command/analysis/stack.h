/* A call stack of a trace. */
#pragma once

#include "command/analysis/address_space.h"
#include "command/analysis/symbols.h"

struct stack {
    /* `count` native calls and then the Python ones, each innermost first. Its owner frees the
     * array. */
    struct call **calls;
    size_t count, python_count;
    const char *thread;      /* the name of a Python process's thread that has no Python frames */
    const struct site *site; /* NULL until sites_find has been called */
};

struct frames {
    struct frame *items; /* innermost first */
    size_t count;
    size_t site; /* the index of the site's frame */
};

/* `names` are the trace's so far, by number, as texts that the symbols keep. */
struct stack stack_of_record(const struct trace_record *record, const char *const *names,
                             const struct address_space *space, struct symbols *symbols);
