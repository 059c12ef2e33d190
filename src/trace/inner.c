#include "trace/inner.h"

#include "os/lock.h"
#include "trace/backlog.h"
#include "trace/events.h"

static void add_to_backlog(const struct waiting_event *event)
{
    while (tracing && !backlog_add(event)) {
        lock_take();
        trace_tick();
        lock_release();
    }
}

void trace_inner_call(const struct inner_call *call)
{
    const struct stack *stack = call->stack;
    const struct inner_pool *pool = trace_find_inner_pool(call->pool, call->device);
    if (!pool || (stack && stack->number == 0)) {
        lock_take();
        /* Or definitions could use up the room ahead of the events that have waited. */
        trace_tick();
        pool = trace_inner_pool(call->pool, call->device);
        trace_stack(stack);
        lock_release();
    }
    if (pool)
        add_to_backlog(&(struct waiting_event){
            .type = call->type,
            .block = {pool, call->address, call->size, stack ? stack->number : 0}});
}

void trace_mark(const char *name, uint64_t number)
{
    if (!tracing)
        return;
    lock_take();
    uint64_t name_number = trace_name(name);
    lock_release();
    add_to_backlog(&(struct waiting_event){.type = RECORD_MARK, .mark = {name_number, number}});
}
