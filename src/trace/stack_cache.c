#include "trace/stack_cache.h"

#include "trace/stack_tree.h"

#include <pthread.h>

/* Not on the stack, which may be small. */
static struct slot found[MOST_SLOTS];

/* NULL if `depth` is on a coroutine's stack, which has no known end to read up to. */
static const uintptr_t *end_of_stack(const uintptr_t *depth)
{
    static _Thread_local void *low;
    static _Thread_local size_t size;
    static _Thread_local bool asked;
    pthread_attr_t attributes;
    if (!asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    asked = true;
    return (uintptr_t)depth - (uintptr_t)low < size ? (const uintptr_t *)((char *)low + size)
                                                    : NULL;
}

const struct stack *stack_cache_find(const uintptr_t *depth)
{
    const uintptr_t *end = end_of_stack(depth);
    return end ? stack_tree_find(depth, end) : NULL;
}

/* Whether the slots bear out what backtrace() has seen. */
static bool has_found_every_frame(unsigned count, const struct stack *stack)
{
    unsigned frames = 0;
    for (unsigned i = 0; i < count && frames < stack->count; i++)
        frames += found[i].value == stack->frames[frames].address;
    return frames == stack->count && count > 0;
}

void stack_cache_add(const uintptr_t *depth, unsigned count, const struct stack *stack)
{
    const uintptr_t *end = end_of_stack(depth);
    unsigned slots = end ? slots_find(depth, end, count, found) : 0;
    if (has_found_every_frame(slots, stack))
        stack_tree_add(depth, found, slots, stack);
}

void stack_cache_clear(void)
{
    stack_tree_clear();
}
