/* Events of one sort, kept to be shown one by one. Past a limit, every second one is kept, then
 * every fourth, and so on. */
#pragma once

#include "reader/reader.h"

enum { MARK_LIMIT = 10000 };

struct marks {
    struct trace_event *events;
    size_t count;
    uint64_t seen;
    unsigned stride_bits;
};

void marks_add(struct marks *marks, const struct trace_event *event);
