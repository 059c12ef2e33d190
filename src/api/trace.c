#include "api/trace.h"

#include "heap/heap.h"
#include "options/active.h"
#include "os/lock.h"
#include "trace/events.h"
#include "trace/inner.h"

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

/* A reader refuses a trace that has any other device. */
static bool may_record_on(const char *pool, int device)
{
    return may_record(pool) && device >= NO_DEVICE && device < INT_MAX;
}

void cupool_trace_allocation(const char *pool, int device, const void *pointer, size_t size)
{
    if (!pointer || !may_record_on(pool, device))
        return;
    int programs_errno = errno;
    const struct stack *stack = stacks_current_with_signals();
    trace_inner_call(
        &(struct inner_call){RECORD_ALLOCATE, pool, device, (uintptr_t)pointer, size, stack});
    errno = programs_errno;
}

void cupool_trace_free(const char *pool, int device, const void *pointer, size_t size)
{
    if (!pointer || !may_record_on(pool, device))
        return;
    int programs_errno = errno;
    /* No report shows where such a block was freed, and a stack is most of an event's cost. */
    trace_inner_call(
        &(struct inner_call){RECORD_FREE, pool, device, (uintptr_t)pointer, size, NULL});
    errno = programs_errno;
}

void cupool_trace_failure(const char *pool, int device, size_t size)
{
    if (!may_record_on(pool, device))
        return;
    int programs_errno = errno;
    const struct stack *stack = stacks_current();
    lock_take();
    const struct inner_pool *inner = trace_inner_pool(pool, device);
    if (inner)
        trace_failure(&inner->pool, size, stack, CUDA_ERROR_OUT_OF_MEMORY);
    lock_release();
    errno = programs_errno;
}
