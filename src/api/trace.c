#include "api/trace.h"

#include "heap/heap.h"
#include "options/active.h"
#include "os/lock.h"
#include "os/undisturbed.h"
#include "trace/events.h"

#include <errno.h>
#include <stdlib.h>

bool trace_is_asked_for(void)
{
    static const char variable[] = OPTION_PREFIX "TRACE";
    if (heap_has_started())
        return *active_options->trace;
    const char *value = getenv(variable);
    if (!value)
        return false;
    const struct option_row *row = option_table;
    while (strcmp(row->name, variable) != 0)
        row++;
    struct options options = {.mode = MODE_DEFAULT};
    option_parse(row, value, &options, &(struct option_fault){0});
    return *options.trace;
}

static bool may_record(const char *name)
{
    return tracing && name && !lock_was_interrupted();
}

void trace_unseen_pool(const char *pool)
{
    if (!may_record(pool))
        return;
    int programs_errno = errno;
    lock_take();
    trace_blind_spot(BLIND_POOL, pool);
    lock_release();
    errno = programs_errno;
}

static void write_event(enum record_type type, const char *name, int device, const void *pointer,
                        size_t size, const struct stack *stack)
{
    struct traced_pool pool = {.name = trace_name(name), .device = device};
    /* With no name, it would be taken for a pool of the driver's memory. */
    if (pool.name == 0)
        return;
    struct traced_block block = {&pool, (uintptr_t)pointer, size};
    if (type == RECORD_ALLOCATE)
        trace_allocation(block, stack, OUTCOME_EXTERNAL);
    else if (type == RECORD_FREE)
        trace_free(block, stack, FREE_KIND_PLAIN);
    else
        trace_failure(&pool, size, stack, CUDA_ERROR_OUT_OF_MEMORY);
}

static void record(enum record_type type, const char *name, int device, const void *pointer,
                   size_t size)
{
    /* A reader refuses a trace that has any other device. */
    if (!may_record(name) || device < NO_DEVICE || device == INT_MAX)
        return;
    int programs_errno = errno;
    /* Masking signals would more than double the cost of tracing a tensor. */
    undisturbed_begin_with_signals();
    /* No report shows where such a block was freed, and a stack is most of an event's cost. */
    const struct stack *stack = type == RECORD_FREE ? NULL : stacks_current();
    lock_take();
    write_event(type, name, device, pointer, size, stack);
    lock_release();
    undisturbed_end();
    errno = programs_errno;
}

void cupool_trace_allocation(const char *pool, int device, const void *pointer, size_t size)
{
    if (pointer)
        record(RECORD_ALLOCATE, pool, device, pointer, size);
}

void cupool_trace_free(const char *pool, int device, const void *pointer, size_t size)
{
    if (pointer)
        record(RECORD_FREE, pool, device, pointer, size);
}

void cupool_trace_failure(const char *pool, int device, size_t size)
{
    record(RECORD_FAILURE, pool, device, NULL, size);
}
