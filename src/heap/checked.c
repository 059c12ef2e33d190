#include "heap/checked.h"

#include <search.h>

bool checked_is_own_turn(void)
{
    return heap.check_turn_taken && pthread_equal(heap.check_turn_owner, pthread_self());
}

bool checked_take_turn(void)
{
    if (checked_is_own_turn()) {
        /* The handler may never return, and the records are halfway through a change. */
        heap.checking = false;
        heap_notify();
    }
    while (heap.check_turn_taken && heap.checking)
        heap_wait();
    if (!heap.checking)
        return false;
    heap.check_turn_taken = true;
    heap.check_turn_owner = pthread_self();
    return true;
}

void checked_end_turn(void)
{
    heap.check_turn_taken = false;
    heap_notify();
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = &((const struct checked *)left)->held;
    const struct range *b = &((const struct checked *)right)->held;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

struct checked *checked_add(struct checked record)
{
    struct checked *copy = malloc(sizeof *copy);
    if (!copy || !tsearch(memcpy(copy, &record, sizeof record), &heap.checked, compare_ranges)) {
        free(copy);
        return NULL;
    }
    DL_APPEND(record.pool->context->checked, copy);
    return copy;
}

void checked_drop(struct checked *record)
{
    tdelete(record, &heap.checked, compare_ranges);
    DL_DELETE(record->pool->context->checked, record);
    free(record);
}

struct checked *checked_overlapping(struct range range)
{
    struct checked **node = range.start < range.end ? tfind(&(struct checked){.held = range},
                                                            &heap.checked, compare_ranges)
                                                    : NULL;
    return node ? *node : NULL;
}

struct checked *checked_at(uintptr_t address)
{
    struct checked *record = checked_overlapping((struct range){address, address + 1});
    return record && record->address == address ? record : NULL;
}
