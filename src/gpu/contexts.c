#include "gpu/contexts.h"

#include "driver/memory.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/lock.h"

#include <stdlib.h>
#include <utlist.h>

static RESET_IN_CHILD struct context *contexts;
static RESET_IN_CHILD uint64_t last_number;

/* How many times this thread has entered any context. */
static _Thread_local unsigned own_entries;

struct context *contexts_first(void)
{
    ASSERT(lock_is_held());
    return contexts;
}

struct context *context_with_handle(CUcontext handle)
{
    struct context *context = contexts_first();
    while (context && context->handle != handle && RULE(each_context_has_its_pools))
        context = context->next;
    return context;
}

struct context *context_find_unlocking(CUcontext handle)
{
    struct context *context;
    while ((context = context_with_handle(handle)) && context->closing)
        lock_wait_unlocking();
    return context;
}

struct context *context_add(CUcontext handle, const struct device *device, bool green)
{
    ASSERT(lock_is_held());
    struct context *context = aligned_alloc(_Alignof(struct context), sizeof *context);
    if (!context)
        return NULL;
    *context = (struct context){
        .handle = handle, .number = ++last_number, .device = device, .green = green};
    LL_APPEND(contexts, context);
    return context;
}

void context_set_id(struct context *context, uint64_t id)
{
    context->id = id;
}

void context_note_barrier(struct context *context, uint64_t fence)
{
    context->last_barrier = larger(context->last_barrier, fence);
}

void context_set_overdue(struct context *context, bool overdue)
{
    context->has_overdue_memory = overdue;
}

CUcontext context_drop_handle(struct context *context)
{
    return context->handle = (CUcontext)context;
}

void context_restore_handle(struct context *context, CUcontext handle)
{
    context->handle = handle;
}

static uint64_t device_bit(const struct device *device)
{
    return (uint64_t)1 << (device->ordinal % 64);
}

void context_add_peer(struct context *context, const struct device *peer)
{
    context->peers |= device_bit(peer);
}

bool context_has_peer(const struct context *context, const struct device *peer)
{
    return context->peers & device_bit(peer);
}

void contexts_begin_unlisted_entry(void)
{
    own_entries++;
}

void contexts_end_unlisted_entry(void)
{
    own_entries--;
}

void context_list_entry(struct context *context)
{
    ASSERT(lock_is_held() && (!context->closing || context->entered > 0));
    context->entered++;
}

void context_enter(struct context *context)
{
    own_entries++;
    context_list_entry(context);
}

void context_leave(struct context *context)
{
    ASSERT(lock_is_held() && context->entered > 0);
    own_entries--;
    if (--context->entered == 0 && context->closing)
        lock_notify();
}

bool contexts_visit_unlocking(bool (*visit)(struct context *context, void *argument),
                              void *argument)
{
    for (struct context *context = contexts_first(); context; context = context->next) {
        if (context->closing || context->green)
            continue;
        context_enter(context);
        bool go_on = visit(context, argument);
        context_leave(context);
        if (!go_on)
            return false;
    }
    return true;
}

void context_close_unlocking(struct context *context)
{
    context->closing = true;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + SECOND;
    while (context->entered > 0) {
        /* Exit has to go on, though a thread may be waiting on a kernel that never ends. If this
         * thread is inside itself, a signal handler has called exit(). */
        if (!exit_has_begun() && own_entries == 0)
            lock_wait_unlocking();
        else if (!lock_wait_until_unlocking(deadline))
            return;
    }
}

void context_reopen(struct context *context)
{
    context->closing = false;
    lock_notify();
}

void context_delete(struct context *context)
{
    ASSERT(context->entered == 0);
    LL_DELETE(contexts, context);
    free(context);
    lock_notify();
}

CUresult context_fill_unlocking(struct context *context, uintptr_t address, unsigned char byte,
                                size_t size)
{
    ASSERT(context->entered > 0);
    lock_release();
    CUresult result = driver_fill(context->handle, &context->own_stream, address, byte, size);
    lock_take();
    return result;
}

bool context_open_stream_unlocking(struct context *context)
{
    ASSERT(context->entered > 0);
    lock_release();
    CUresult result = driver_open_stream(context->handle, &context->own_stream);
    lock_take();
    return result == CUDA_SUCCESS;
}
