#include "command/analysis/marks.h"

#include "command/analysis/storage.h"

void marks_add(struct marks *marks, const struct trace_event *event)
{
    if (marks->seen++ & ((UINT64_C(1) << marks->stride_bits) - 1))
        return;
    if (marks->count == MARK_LIMIT) {
        marks->count /= 2;
        marks->stride_bits++;
        for (size_t i = 0; i < marks->count; i++)
            marks->events[i] = marks->events[2 * i];
    }
    APPEND(marks->events, marks->count, *event);
}
