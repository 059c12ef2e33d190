#include "trace/stacks.h"

#include "trace/format.h"
#include "trace/modules.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdbool.h>
#include <utlist.h>

enum {
    MOST_FRAMES = TRACE_FRAME_LIMIT + 16, /* cupool's own are among them */
    MOST_SLOTS = 4 * MOST_FRAMES,
    MOST_WORDS = 1 << 17,
    MOST_MEMOS = 1 << 16,
    DEPTH_BINS = 1024,
};

/* It reads other functions' frames. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

struct slot {
    const uintptr_t *word;
    uintptr_t value;
};

/* Its slots include stale copies of return addresses, which can't be told from the true ones until
 * they change. */
struct memo {
    struct memo *next;
    const uintptr_t *depth;
    struct stack *stack;
    unsigned count;
    unsigned telling; /* the slot that differed last time */
    struct slot slots[];
};

struct unwound {
    uintptr_t frames[MOST_FRAMES];
    unsigned count;
};

struct bounds {
    const uintptr_t *low, *high;
};

static struct stack *stacks;
static struct memo *memos[DEPTH_BINS];
static unsigned memo_count;
static uint64_t epoch;
static void *outdated; /* never read: it keeps a leak checker quiet */

void stacks_start(void)
{
    backtrace((void *[1]){0}, 1);
}

static struct bounds thread_bounds(void)
{
    static _Thread_local struct bounds bounds;
    static _Thread_local bool asked;
    pthread_attr_t attributes;
    if (!asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
        bounds = (struct bounds){low, (const uintptr_t *)((char *)low + size)};
    }
    asked = true;
    return bounds;
}

static struct stack *intern(const struct unwound *unwound)
{
    static struct loaded_module own_module;
    if (own_module.end == 0)
        modules_find((uintptr_t)intern, &own_module);
    uintptr_t frames[TRACE_FRAME_LIMIT] = {0};
    unsigned count = 0;
    for (unsigned i = 0; i < unwound->count; i++) {
        uintptr_t frame = unwound->frames[i];
        /* What lies further in is cupool's too, or a sanitizer's backtrace(). */
        if (frame >= own_module.start && frame < own_module.end &&
            i < MOST_FRAMES - TRACE_FRAME_LIMIT)
            count = 0;
        else if (count < TRACE_FRAME_LIMIT)
            frames[count++] = frame;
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

UNSANITIZED static bool still_holds(struct memo *memo, const uintptr_t *high)
{
    const struct slot *slots = memo->slots;
    if (slots[memo->count - 1].word >= high ||
        *slots[memo->telling].word != slots[memo->telling].value)
        return false;
    for (unsigned i = 0; i < memo->count; i++) {
        if (*slots[i].word != slots[i].value) {
            memo->telling = i;
            return false;
        }
    }
    return true;
}

static bool has_every_frame(const struct slot *slots, unsigned count, const struct stack *stack)
{
    unsigned found = 0;
    for (unsigned i = 0; i < count && found < stack->count; i++)
        found += slots[i].value == stack->frames[found];
    return found == stack->count && count > 0;
}

/* The memo's stack is the current one, so any slot that differs was a stale copy. */
UNSANITIZED static bool drop_stale_slots(struct memo *memo, const uintptr_t *high)
{
    struct slot kept[MOST_SLOTS];
    unsigned count = 0;
    for (const struct slot *slot = memo->slots; slot < memo->slots + memo->count; slot++)
        if (slot->word < high && *slot->word == slot->value)
            kept[count++] = *slot;
    if (!has_every_frame(kept, count, memo->stack))
        return false;
    memcpy(memo->slots, kept, count * sizeof *kept);
    memo->count = count;
    memo->telling = 0;
    return true;
}

static bool is_among(uintptr_t value, const struct unwound *unwound)
{
    for (unsigned i = 0; i < unwound->count; i++)
        if (unwound->frames[i] == value)
            return true;
    return false;
}

UNSANITIZED static struct memo *new_memo(struct bounds range, const struct unwound *unwound,
                                         struct stack *stack)
{
    enum { SIEVE = 2039 };
    bool sieve[SIEVE] = {0};
    for (unsigned i = 0; i < unwound->count; i++)
        sieve[unwound->frames[i] % SIEVE] = true;

    struct slot slots[MOST_SLOTS];
    unsigned count = 0;
    if (range.high - range.low > MOST_WORDS)
        return NULL;
    for (const uintptr_t *word = range.low; word < range.high; word++) {
        if (!sieve[*word % SIEVE] || !is_among(*word, unwound))
            continue;
        if (count == MOST_SLOTS)
            return NULL;
        slots[count++] = (struct slot){word, *word};
    }
    /* Return addresses that the processor has signed aren't found. */
    struct memo *memo =
        has_every_frame(slots, count, stack) ? malloc(sizeof *memo + count * sizeof *slots) : NULL;
    if (memo) {
        *memo = (struct memo){.depth = range.low, .stack = stack, .count = count};
        memcpy(memo->slots, slots, count * sizeof *slots);
    }
    return memo;
}

static struct memo **bin_at(const uintptr_t *depth)
{
    return &memos[(uintptr_t)depth / 16 % DEPTH_BINS];
}

/* Its own frame is below the range, so its copies of the addresses don't get into the memo. */
__attribute__((noinline)) static struct stack *unwind(struct bounds range)
{
    struct unwound unwound;
    unwound.count = (unsigned)backtrace((void **)unwound.frames, MOST_FRAMES);
    struct stack *stack = intern(&unwound);
    if (!stack || !range.high)
        return stack;

    struct memo *memo;
    LL_FOREACH (*bin_at(range.low), memo)
        if (memo->depth == range.low && memo->stack == stack && drop_stale_slots(memo, range.high))
            return stack;
    memo = memo_count < MOST_MEMOS ? new_memo(range, &unwound, stack) : NULL;
    if (memo) {
        LL_PREPEND(*bin_at(range.low), memo);
        memo_count++;
    }
    return stack;
}

static void forget_all(void)
{
    for (struct memo **bin = memos; bin < memos + DEPTH_BINS; bin++) {
        while (*bin) {
            struct memo *memo = *bin;
            *bin = memo->next;
            free(memo);
        }
    }
    memo_count = 0;
    if (stacks) {
        stacks->hh.prev = outdated;
        outdated = stacks;
    }
    HASH_CLEAR(hh, stacks);
}

__attribute__((noinline)) struct stack *stacks_current(void)
{
    uint64_t now = modules_epoch();
    if (now != epoch)
        forget_all();
    epoch = now;

    /* A coroutine's stack has no known end to read up to. */
    const uintptr_t *depth = __builtin_frame_address(0);
    struct bounds bounds = thread_bounds();
    bool readable = depth >= bounds.low && depth < bounds.high;
    struct memo *memo = readable ? *bin_at(depth) : NULL;
    while (memo && !(memo->depth == depth && still_holds(memo, bounds.high)))
        memo = memo->next;
    /* Being volatile, it rules out a tail call, which would put unwind()'s frame in the range. */
    struct stack *volatile stack =
        memo ? memo->stack : unwind((struct bounds){depth, readable ? bounds.high : NULL});
    return stack;
}
