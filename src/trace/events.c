#include "trace/events.h"

#include "os/debug.h"
#include "os/exit.h"
#include "os/lock.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define EVENT_OF(thread, type, ...)                             \
    (ASSERT(lock_is_held()),                                    \
     trace_event(type, thread, (const uint64_t[]){__VA_ARGS__}, \
                 sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)))
#define EVENT(type, ...) EVENT_OF(own_thread(), type, __VA_ARGS__)

static struct unfinished_free *unfinished_frees;

static uint64_t own_thread(void)
{
    static _Thread_local uint64_t id;
    return id ? id : (id = (uint64_t)syscall(SYS_gettid));
}

static uint64_t device_field(int device)
{
    return device == NO_DEVICE ? 0 : (uint64_t)device + 1;
}

void trace_start(const struct options *options, const struct process *process)
{
    lock_take();
    trace_open(options, process);
    lock_release();
}

void trace_stop(uint64_t unchecked_blocks)
{
    if (tracing)
        EVENT(RECORD_END, ENDING_EXIT, unchecked_blocks);
    trace_close();
}

void trace_tick(void)
{
    ASSERT(lock_is_held());
}

static void write_free(struct unfinished_free *call)
{
    if (!call->written)
        EVENT_OF(call->thread, RECORD_FREE, call->pool, call->address, call->size, call->stack,
                 call->kind);
    call->written = true;
}

void trace_allocation(struct traced_block block, const struct stack *stack, enum outcome outcome)
{
    if (!tracing || !block.pool)
        return;
    struct unfinished_free *call;
    LL_FOREACH (unfinished_frees, call)
        if (call->address == block.address)
            write_free(call);
    EVENT(RECORD_ALLOCATE, trace_pool(block.pool), block.address, block.size, trace_stack(stack),
          outcome);
}

void trace_free(struct traced_block block, const struct stack *stack, enum free_kind kind)
{
    if (tracing && block.pool)
        EVENT(RECORD_FREE, trace_pool(block.pool), block.address, block.size, trace_stack(stack),
              kind);
}

void trace_free_begins(struct unfinished_free *call, struct traced_block block,
                       const struct stack *stack, enum free_kind kind)
{
    call->traced = tracing && block.pool;
    if (!call->traced)
        return;
    *call = (struct unfinished_free){.traced = true,
                                     .thread = own_thread(),
                                     .pool = trace_pool(block.pool),
                                     .address = block.address,
                                     .size = block.size,
                                     .stack = trace_stack(stack),
                                     .kind = kind};
    LL_PREPEND(unfinished_frees, call);
}

void trace_free_ends(struct unfinished_free *call, bool succeeded)
{
    if (!call->traced)
        return;
    LL_DELETE(unfinished_frees, call);
    if (succeeded)
        write_free(call);
}

void trace_failure(const struct traced_pool *pool, size_t size, const struct stack *stack,
                   unsigned error)
{
    if (tracing)
        EVENT(RECORD_FAILURE, trace_pool(pool), size, trace_stack(stack), error);
}

void trace_reserved(const struct traced_pool *pool, size_t bytes)
{
    if (tracing && pool)
        EVENT(RECORD_RESERVED, trace_pool(pool), bytes);
}

void trace_reset(uint64_t context, const struct stack *stack)
{
    /* The runtime tears its context down at exit, and what is live then is to stay live. */
    if (tracing && !exit_has_begun())
        EVENT(RECORD_RESET, context, trace_stack(stack));
    if (tracing)
        trace_forget_context(context);
}

void trace_export(struct traced_block block, const struct stack *stack, enum export_reason reason)
{
    if (tracing && block.pool)
        EVENT(RECORD_EXPORT, block.address, trace_stack(stack), reason);
}

void trace_flush(enum flush_cause cause, int device)
{
    if (tracing)
        EVENT(RECORD_FLUSH, cause, device_field(device));
}

void trace_fork(void)
{
    if (tracing)
        trace_event(RECORD_FORK, own_thread(), NULL, 0);
}

void trace_mapping(struct traced_block block, uintptr_t address)
{
    if (tracing)
        EVENT(RECORD_MAPPING, trace_pool(block.pool), block.address, address, block.size);
}

void trace_charge(int device, size_t bytes, enum charge_cause cause, const struct stack *stack)
{
    if (tracing)
        EVENT(RECORD_CHARGE, device_field(device), bytes, cause, trace_stack(stack));
}

void trace_blind_spot(enum blind_spot spot, const char *detail)
{
    if (tracing)
        EVENT(RECORD_BLIND_SPOT, spot, trace_name(detail));
}

void trace_mark(const char *name, uint64_t number)
{
    if (tracing)
        EVENT(RECORD_MARK, trace_name(name), number);
}

void trace_call_failure(int device, const char *function, const struct stack *stack)
{
    if (tracing)
        EVENT(RECORD_CALL_FAILURE, device_field(device), trace_name(function), trace_stack(stack));
}

void trace_finding(const struct finding *finding)
{
    const struct traced_block *block = &finding->block;
    if (tracing)
        EVENT(RECORD_FINDING, finding->bug, trace_pool(block->pool), block->address, block->size,
              finding->offset, trace_stack(finding->allocated), trace_stack(finding->freed),
              exit_has_begun() ? 0 : trace_stack(finding->found));
}
