#include "trace/events.h"

#include "os/debug.h"
#include "os/exit.h"
#include "os/lock.h"
#include "trace/backlog.h"
#include "trace/batches.h"

#include <utlist.h>

#define EVENT_OF(thread, type, ...) \
    (ASSERT(lock_is_held()), trace_event(type, thread, TRACE_FIELDS(__VA_ARGS__)))
#define EVENT(type, ...) EVENT_OF(trace_own_thread(), type, __VA_ARGS__)

static struct unfinished_free *unfinished_frees;

static uint64_t device_field(int device)
{
    return device == NO_DEVICE ? 0 : (uint64_t)device + 1;
}

/* Whether each event still gets a record of its own. */
static bool is_in_full(void)
{
    return tracing && !changes_are_held();
}

/* Precedes each event and each tick, which must follow what is in the backlog. Returns whether
 * there is a trace. */
static bool begin(void)
{
    if (!tracing)
        return false;
    backlog_record();
    return tracing;
}

/* Follows each event, and each tick. */
static void conclude(void)
{
    ASSERT(lock_is_held());
    batches_write_if_due();
    trace_write_out();
}

void trace_start(const struct options *options, const struct process *process)
{
    lock_take();
    trace_open(options, process);
    lock_release();
}

void trace_stop(uint64_t unchecked_blocks)
{
    if (tracing) {
        batches_finish();
        backlog_finish();
        EVENT(RECORD_END, ENDING_EXIT, unchecked_blocks);
        trace_write_out();
    }
    trace_close();
}

void trace_tick(void)
{
    if (begin())
        conclude();
}

static void record_free(struct block_call call)
{
    changes_note_free(call);
    if (is_in_full())
        EVENT_OF(call.thread, RECORD_FREE, call.pool, call.address, call.size, call.stack,
                 call.detail);
}

static void finish_free(struct unfinished_free *unfinished)
{
    if (!unfinished->written)
        record_free(unfinished->call);
    unfinished->written = true;
}

static struct block_call call_on(struct traced_block block, const struct stack *stack,
                                 uint64_t detail)
{
    uint64_t pool = trace_pool(block.pool);
    return (struct block_call){.thread = trace_own_thread(),
                               .pool = pool,
                               .address = block.address,
                               .size = block.size,
                               .stack = trace_stack(stack),
                               .detail = detail};
}

void trace_allocation(struct traced_block block, const struct stack *stack, enum outcome outcome)
{
    if (!block.pool || !begin())
        return;
    struct unfinished_free *unfinished;
    LL_FOREACH (unfinished_frees, unfinished)
        if (unfinished->call.address == block.address)
            finish_free(unfinished);
    struct block_call call = call_on(block, stack, outcome);
    changes_note_allocation(block.pool, call);
    if (is_in_full())
        EVENT(RECORD_ALLOCATE, call.pool, call.address, call.size, call.stack, outcome);
    conclude();
}

void trace_free(struct traced_block block, const struct stack *stack, enum free_kind kind)
{
    if (!block.pool || !begin())
        return;
    record_free(call_on(block, stack, kind));
    conclude();
}

void trace_free_begins(struct unfinished_free *call, struct traced_block block,
                       const struct stack *stack, enum free_kind kind)
{
    call->traced = tracing && block.pool;
    if (!call->traced)
        return;
    *call = (struct unfinished_free){.traced = true, .call = call_on(block, stack, kind)};
    LL_PREPEND(unfinished_frees, call);
}

void trace_free_ends(struct unfinished_free *call, bool succeeded)
{
    if (!call->traced)
        return;
    LL_DELETE(unfinished_frees, call);
    if (!succeeded || !begin())
        return;
    finish_free(call);
    conclude();
}

/* For an event at which a reader wants to know exactly what was live. */
static void record_trouble(enum record_type type, const uint64_t *fields, size_t count)
{
    if (batches_catch_up(NEED_GREAT))
        trace_event(type, trace_own_thread(), fields, count);
    else
        batches_postpone(type, trace_own_thread(), fields, count);
    conclude();
}

void trace_failure(const struct traced_pool *pool, size_t size, const struct stack *stack,
                   unsigned error)
{
    if (begin())
        record_trouble(RECORD_FAILURE,
                       TRACE_FIELDS(trace_pool(pool), size, trace_stack(stack), error));
}

void trace_reserved(const struct traced_pool *pool, size_t bytes)
{
    if (!pool || !begin())
        return;
    uint64_t number = trace_pool(pool);
    changes_note_reserved(pool, number, bytes);
    if (is_in_full())
        EVENT(RECORD_RESERVED, number, bytes);
    conclude();
}

void trace_reset(uint64_t context, const struct stack *stack)
{
    if (!begin())
        return;
    /* The runtime tears its context down at exit, and what is live then is to stay live. */
    if (!exit_has_begun()) {
        bool is_written = batches_catch_up(NEED_SMALL);
        if (is_written)
            EVENT(RECORD_RESET, context, trace_stack(stack));
        changes_note_reset(context, is_written);
        conclude();
    }
    trace_forget_context(context);
}

void trace_export(struct traced_block block, const struct stack *stack, enum export_reason reason)
{
    if (!block.pool || !begin() || changes_are_held())
        return;
    EVENT(RECORD_EXPORT, block.address, trace_stack(stack), reason);
    conclude();
}

void trace_flush(enum flush_cause cause, int device)
{
    if (!begin() || changes_are_held())
        return;
    EVENT(RECORD_FLUSH, cause, device_field(device));
    conclude();
}

void trace_fork(void)
{
    if (!begin() || changes_are_held())
        return;
    trace_event(RECORD_FORK, trace_own_thread(), NULL, 0);
    conclude();
}

void trace_mapping(struct traced_block block, uintptr_t address)
{
    if (!begin())
        return;
    struct block_call call = call_on(block, NULL, address);
    if (is_in_full())
        EVENT(RECORD_MAPPING, call.pool, call.address, address, call.size);
    else
        changes_hold_mapping(call);
    conclude();
}

void trace_charge(int device, size_t bytes, enum charge_cause cause, const struct stack *stack)
{
    if (!begin())
        return;
    if (is_in_full() || (cause != CHARGE_ROUTINE && batches_catch_up(NEED_SMALL)))
        EVENT(RECORD_CHARGE, device_field(device), bytes, cause, trace_stack(stack));
    else
        changes_hold_charge(device, bytes);
    conclude();
}

bool trace_lacks_a_charge(void)
{
    return changes_lack_a_charge();
}

void trace_blind_spot(enum blind_spot spot, const char *detail)
{
    if (!begin())
        return;
    EVENT(RECORD_BLIND_SPOT, spot, trace_name(detail));
    conclude();
}

void trace_call_failure(int device, const char *function, const struct stack *stack)
{
    if (begin())
        record_trouble(RECORD_CALL_FAILURE, TRACE_FIELDS(device_field(device), trace_name(function),
                                                         trace_stack(stack)));
}

void trace_finding(const struct finding *finding)
{
    const struct traced_block *block = &finding->block;
    if (begin())
        record_trouble(RECORD_FINDING,
                       TRACE_FIELDS(finding->bug, trace_pool(block->pool), block->address,
                                    block->size, finding->offset, trace_stack(finding->allocated),
                                    trace_stack(finding->freed),
                                    exit_has_begun() ? 0 : trace_stack(finding->found)));
}
