#include "trace/definitions.h"

#include "containers/address_map.h"
#include "containers/text_map.h"
#include "trace/file.h"

#include <utlist.h>

struct known_pool {
    struct known_pool *next;
    struct traced_pool pool;
    uint64_t number;
};

static struct known_pool *pools;
static const struct inner_pool *_Atomic inner_pools;
static struct text_map name_numbers;

/* 1 + the unloads when a module was defined, by the address of its record. */
static struct address_map module_definitions;

/* After an unload another module may have been defined at its place, so it is defined again. */
static void define_module(const struct loaded_module *module)
{
    uint64_t *defined =
        module ? address_map_add(&module_definitions, (uintptr_t)module, sizeof *defined) : NULL;
    uint64_t now = 1 + modules_unloads();
    if (!defined || *defined == now)
        return;
    *defined = now;
    trace_begin(RECORD_MODULE);
    trace_number(module->start);
    trace_number(module->end - module->start);
    trace_number(module->bias);
    trace_text(module->build_id, module->build_id_size);
    trace_text(module->path, strlen(module->path));
    trace_finish();
}

uint64_t trace_name(const char *text)
{
    static uint64_t last_number;
    struct text_entry *name = text ? text_map_add(&name_numbers, text, TRACE_TEXT_LIMIT) : NULL;
    if (!name || name->value != 0)
        return name ? name->value : 0;
    trace_begin(RECORD_NAME);
    trace_text(name->text, strlen(name->text));
    trace_finish();
    return name->value = ++last_number;
}

static void define_stack(const struct stack *stack)
{
    /* Names are records too, so they come first. Not on the thread's stack, which may be small. */
    static uint64_t functions[TRACE_FRAME_LIMIT], files[TRACE_FRAME_LIMIT];
    uint64_t thread = trace_name(stack->thread);
    for (unsigned i = 0; i < stack->python_count; i++) {
        functions[i] = trace_name(stack->python_frames[i]->function);
        files[i] = trace_name(stack->python_frames[i]->file);
    }
    for (unsigned i = 0; i < stack->count; i++)
        define_module(stack->frames[i].module);

    trace_begin(RECORD_STACK);
    trace_number(stack->count);
    for (unsigned i = 0; i < stack->count; i++)
        trace_number(stack->frames[i].address);
    if (thread || stack->python_count) {
        trace_number(thread);
        trace_number(stack->python_count);
    }
    for (unsigned i = 0; i < stack->python_count; i++) {
        trace_number(functions[i]);
        trace_number(files[i]);
        trace_number(stack->python_frames[i]->line);
        trace_number(stack->python_frames[i]->is_entry);
    }
    trace_finish();
}

uint64_t trace_stack(const struct stack *stack)
{
    static uint64_t last_number;
    if (stack && stack->number == 0) {
        define_stack(stack);
        stacks_set_number(stack, ++last_number);
    }
    return stack ? stack->number : 0;
}

uint64_t trace_pool(const struct traced_pool *pool)
{
    static uint64_t last_number;
    struct known_pool *known;
    LL_FOREACH (pools, known)
        if (known->pool.context == pool->context && known->pool.kind == pool->kind &&
            known->pool.flags == pool->flags && known->pool.device == pool->device &&
            known->pool.name == pool->name)
            return known->number;

    trace_begin(RECORD_POOL);
    trace_number(pool->name ? TRACE_KIND_INNER : pool->kind);
    trace_number(pool->device == NO_DEVICE ? 0 : (uint64_t)pool->device + 1);
    trace_number(pool->flags);
    trace_number(pool->context);
    trace_number(pool->memory);
    trace_number((uint64_t)pool->contexts_device);
    trace_number(pool->contexts_memory);
    trace_number(pool->name);
    trace_finish();
    last_number++;
    known = malloc(sizeof *known);
    if (known) {
        *known = (struct known_pool){pools, *pool, last_number};
        pools = known;
    }
    return last_number;
}

const struct inner_pool *trace_find_inner_pool(const char *name, int device)
{
    for (const struct inner_pool *inner = inner_pools; inner; inner = inner->next)
        if (inner->pool.device == device && strcmp(inner->name, name) == 0)
            return inner;
    return NULL;
}

const struct inner_pool *trace_inner_pool(const char *name, int device)
{
    const struct inner_pool *known = trace_find_inner_pool(name, device);
    if (known)
        return known;
    struct traced_pool pool = {.name = trace_name(name), .device = device};
    size_t size = strlen(name) + 1;
    /* With no name, it would be taken for a pool of the driver's memory. */
    struct inner_pool *inner = pool.name ? malloc(sizeof *inner + size) : NULL;
    if (!inner)
        return NULL;
    *inner = (struct inner_pool){inner_pools, pool, trace_pool(&pool)};
    memcpy(inner->name, name, size);
    return inner_pools = inner;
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
