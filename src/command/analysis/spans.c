#include "command/analysis/spans.h"

#include "command/analysis/storage.h"

#include <stdlib.h>

void spans_add(struct spans *spans, struct span span)
{
    /* A linker leaves the functions that it has dropped at address 0. */
    if (span.low != 0 && span.low < span.high)
        APPEND(spans->items, spans->count, span);
}

static int compare(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return (a->preference > b->preference) - (a->preference < b->preference);
}

void spans_sort(struct spans *spans)
{
    if (spans->items)
        qsort(spans->items, spans->count, sizeof *spans->items, compare);
}

struct span *spans_find(const struct spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].low <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < spans->items[low - 1].high ? &spans->items[low - 1] : NULL;
}
