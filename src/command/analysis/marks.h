/* A sample of the events of one type, to be shown on a timeline. Past MARK_LIMIT, every second
 * event is kept, then every fourth, and so on. */
#pragma once

#include "command/reader/reader.h"

enum { MARK_LIMIT = 10000 };

struct marks {
    struct trace_event *events;
    size_t count;
    uint64_t seen;
    unsigned stride_bits;
};

void marks_add(struct marks *marks, const struct trace_event *event);
