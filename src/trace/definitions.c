#include "trace/definitions.h"

#include "trace/file.h"

#include <utlist.h>

struct known_pool {
    struct known_pool *next;
    struct traced_pool pool;
    uint64_t number;
};

static struct known_pool *pools;

static void define_module(struct loaded_module *module)
{
    if (!module || module->traced)
        return;
    module->traced = true;
    trace_begin(RECORD_MODULE);
    trace_number(module->start);
    trace_number(module->end - module->start);
    trace_number(module->bias);
    trace_text(module->build_id, module->build_id_size);
    trace_text(module->path, strlen(module->path));
    trace_finish();
}

uint64_t trace_stack(struct stack *stack)
{
    static uint64_t last_number;
    if (!stack || stack->number != 0)
        return stack ? stack->number : 0;
    for (unsigned i = 0; i < stack->count; i++)
        define_module(stack->frames[i].module);
    trace_begin(RECORD_STACK);
    trace_number(stack->count);
    for (unsigned i = 0; i < stack->count; i++)
        trace_number(stack->frames[i].address);
    trace_finish();
    return stack->number = ++last_number;
}

uint64_t trace_pool(struct traced_pool pool)
{
    static uint64_t last_number;
    struct known_pool *known;
    LL_FOREACH (pools, known)
        if (known->pool.context == pool.context && known->pool.kind == pool.kind &&
            known->pool.flags == pool.flags && known->pool.device == pool.device)
            return known->number;

    trace_begin(RECORD_POOL);
    trace_number(pool.kind);
    trace_number(pool.device == NO_DEVICE ? 0 : (uint64_t)pool.device + 1);
    trace_number(pool.flags);
    trace_number(pool.context);
    trace_number(pool.memory);
    trace_number((uint64_t)pool.contexts_device);
    trace_number(pool.contexts_memory);
    trace_finish();
    last_number++;
    known = malloc(sizeof *known);
    if (known) {
        *known = (struct known_pool){pools, pool, last_number};
        pools = known;
    }
    return last_number;
}

void trace_forget_context(uint64_t context)
{
    for (struct known_pool **link = &pools; *link;) {
        struct known_pool *known = *link;
        if (known->pool.context == context) {
            *link = known->next;
            free(known);
        } else {
            link = &known->next;
        }
    }
}
