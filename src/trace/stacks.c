#include "trace/stacks.h"

#include "trace/format.h"
#include "trace/memos.h"

#include <execinfo.h>

enum { MOST_OWN_FRAMES = 16 };

static struct stack *stacks;

void stacks_start(void)
{
    backtrace((void *[1]){0}, 1);
}

/* Arrays here are static, since the thread's stack may be small. */
static struct stack *intern(const uintptr_t *addresses, unsigned unwound)
{
    static struct stack_frame frames[TRACE_FRAME_LIMIT];
    const struct loaded_module *own = modules_at((uintptr_t)intern);
    unsigned count = 0;
    for (unsigned i = 0; i < unwound; i++) {
        struct loaded_module *module = modules_at(addresses[i] - 1);
        /* What lies further in is cupool's too, or a sanitizer's backtrace(). */
        if (module == own && i < MOST_OWN_FRAMES)
            count = 0;
        else if (count < TRACE_FRAME_LIMIT)
            frames[count++] = (struct stack_frame){addresses[i], module};
    }
    unsigned size = count * (unsigned)sizeof *frames;
    struct stack *stack;
    HASH_FIND(hh, stacks, frames, size, stack);
    if (stack)
        return stack;
    stack = calloc(1, sizeof *stack + size);
    if (!stack)
        return NULL;
    stack->count = count;
    memcpy(stack->frames, frames, size);
    HASH_ADD_KEYPTR(hh, stacks, stack->frames, size, stack);
    return stack;
}

__attribute__((noinline)) struct stack *stacks_current(void)
{
    const uintptr_t *depth = __builtin_frame_address(0);
    struct stack *stack = memos_find(depth);
    if (stack)
        return stack;

    static uintptr_t addresses[TRACE_FRAME_LIMIT + MOST_OWN_FRAMES];
    unsigned count = (unsigned)backtrace((void **)addresses, sizeof addresses / sizeof *addresses);
    if (modules_refresh())
        memos_forget();
    stack = intern(addresses, count);
    if (stack)
        memos_learn(depth, addresses, count, stack);
    return stack;
}
