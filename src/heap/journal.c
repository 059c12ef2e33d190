#include "heap/journal.h"

#include "trace/definitions.h"

#include <sys/syscall.h>
#include <unistd.h>

#define EVENT_OF(thread, type, ...)                            \
    trace_event(type, thread, (const uint64_t[]){__VA_ARGS__}, \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
#define EVENT(type, ...) EVENT_OF(own_thread(), type, __VA_ARGS__)

static struct pending_free *pending_frees;

static uint64_t own_thread(void)
{
    static _Thread_local uint64_t id;
    return id ? id : (id = (uint64_t)syscall(SYS_gettid));
}

static bool is_traced(const struct pool *pool)
{
    return tracing && !(pool && pool->is_private);
}

static uint64_t pool_number(const struct account *account, const struct pool *pool)
{
    struct traced_pool traced = {
        .kind = account->stats.kind, .device = account->stats.device, .memory = account->memory};
    if (pool) {
        const struct device *device = pool->context->device;
        traced.flags = pool->flags;
        traced.context = pool->context->number;
        traced.contexts_device = device->ordinal;
        traced.contexts_memory = device->accounts[KIND_DEVICE].memory;
    }
    return trace_pool(traced);
}

static uint64_t own_stack(void)
{
    return trace_stack(stacks_current());
}

void heap_begin_trace(const struct process *process)
{
    heap_lock();
    trace_open(heap.options, process);
    heap_unlock();
}

void heap_end_trace(void)
{
    heap_lock();
    if (tracing)
        EVENT(RECORD_END, ENDING_EXIT);
    trace_close();
    heap_unlock();
}

static void write_free(struct pending_free *call)
{
    if (!call->written)
        EVENT_OF(call->thread, RECORD_FREE, call->pool, call->address, call->size, call->stack,
                 call->manner);
    call->written = true;
}

void journal_allocation(struct subject subject, enum outcome outcome)
{
    if (!is_traced(subject.pool))
        return;
    struct pending_free *pending;
    LL_FOREACH (pending_frees, pending)
        if (pending->address == subject.address)
            write_free(pending);
    EVENT(RECORD_ALLOCATE, pool_number(subject.account, subject.pool), subject.address,
          subject.size, own_stack(), outcome);
}

void journal_freeing(struct pending_free *pending, struct subject subject, enum manner manner)
{
    pending->begun = is_traced(subject.pool);
    if (!pending->begun)
        return;
    *pending = (struct pending_free){.next = pending_frees,
                                     .begun = true,
                                     .thread = own_thread(),
                                     .pool = pool_number(subject.account, subject.pool),
                                     .address = subject.address,
                                     .size = subject.size,
                                     .stack = own_stack(),
                                     .manner = manner};
    pending_frees = pending;
}

void journal_freed(struct pending_free *pending, bool succeeded)
{
    if (!pending->begun)
        return;
    LL_DELETE(pending_frees, pending);
    if (succeeded)
        write_free(pending);
}

void journal_free(struct subject subject, enum manner manner)
{
    if (is_traced(subject.pool))
        EVENT(RECORD_FREE, pool_number(subject.account, subject.pool), subject.address,
              subject.size, own_stack(), manner);
}

void journal_failure(struct subject subject, CUresult error)
{
    if (tracing)
        EVENT(RECORD_FAILURE, pool_number(subject.account, NULL), subject.size, own_stack(), error);
}

void journal_reserved(const struct account *account, const struct pool *pool)
{
    if (is_traced(pool))
        EVENT(RECORD_RESERVED, pool_number(account, pool), account->stats.reserved_bytes);
}

void journal_reset(const struct context *context)
{
    if (tracing && !heap.exiting)
        EVENT(RECORD_RESET, context->number, own_stack());
    if (tracing)
        trace_forget_context(context->number);
}

void journal_export(const struct block *block, enum intent intent)
{
    if (is_traced(block->pool))
        EVENT(RECORD_EXPORT, block->address, own_stack(),
              intent == INTENT_ALTER ? EXPORT_ALTERED : EXPORT_IDENTIFIED);
}

void journal_flush(enum flush_cause cause, const struct device *device)
{
    if (tracing)
        EVENT(RECORD_FLUSH, cause, device ? (uint64_t)device->ordinal + 1 : 0);
}

void journal_fork(void)
{
    if (tracing)
        trace_event(RECORD_FORK, own_thread(), NULL, 0);
}

void journal_finding(const struct finding *finding)
{
    const struct subject *subject = &finding->subject;
    if (tracing)
        EVENT(RECORD_FINDING, finding->bug, pool_number(subject->account, subject->pool),
              subject->address, subject->size, finding->offset, trace_stack(finding->allocated),
              trace_stack(finding->freed), heap.exiting ? 0 : own_stack());
}
