#include "trace/memos.h"

#include <pthread.h>
#include <utlist.h>

enum {
    MOST_SLOTS = 1024,
    MOST_WORDS = 1 << 17,
    MOST_MEMOS = 1 << 16,
    MOST_IN_A_BIN = 1024,
    BINS = 1024,
};

/* It reads other functions' frames. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

struct slot {
    const uintptr_t *word;
    uintptr_t value;
};

/* Its slots include stale copies, which can't be told from the true ones until they change. */
struct memo {
    struct memo *next;
    const uintptr_t *depth;
    struct stack *stack;
    unsigned count;
    unsigned telling; /* the slot that differed last time */
    struct slot slots[];
};

static struct memo *bins[BINS];
static unsigned memo_count;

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

static struct memo **bin_at(const uintptr_t *depth)
{
    return &bins[(uintptr_t)depth / 16 % BINS];
}

UNSANITIZED static bool still_holds(struct memo *memo, const uintptr_t *end)
{
    const struct slot *slots = memo->slots;
    if (slots[memo->count - 1].word >= end ||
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

struct stack *memos_find(const uintptr_t *depth)
{
    const uintptr_t *end = end_of_stack(depth);
    for (struct memo *memo = end ? *bin_at(depth) : NULL; memo; memo = memo->next)
        if (memo->depth == depth && still_holds(memo, end))
            return memo->stack;
    return NULL;
}

/* Return addresses that the processor has signed aren't found. */
static bool has_found_every_frame(unsigned count, const struct stack *stack)
{
    unsigned frames = 0;
    for (unsigned i = 0; i < count && frames < stack->count; i++)
        frames += found[i].value == stack->frames[frames].address;
    return frames == stack->count && count > 0;
}

/* The memo's stack is the current one, so any slot that differs was a stale copy. */
UNSANITIZED static bool drop_stale_slots(struct memo *memo, const uintptr_t *end)
{
    unsigned count = 0;
    for (const struct slot *slot = memo->slots; slot < memo->slots + memo->count; slot++)
        if (slot->word < end && *slot->word == slot->value)
            found[count++] = *slot;
    if (!has_found_every_frame(count, memo->stack))
        return false;
    memcpy(memo->slots, found, count * sizeof *found);
    memo->count = count;
    memo->telling = 0;
    return true;
}

/* A set of return addresses, with a quick first test. */
enum { SIEVE = 2039 };
static struct {
    bool sieve[SIEVE];
    const uintptr_t *addresses;
    unsigned count;
} wanted;

static bool is_wanted(uintptr_t value)
{
    for (unsigned i = 0; wanted.sieve[value % SIEVE] && i < wanted.count; i++)
        if (wanted.addresses[i] == value)
            return true;
    return false;
}

/* Returns 0 if there are too many. */
UNSANITIZED static unsigned find_slots(const uintptr_t *depth, const uintptr_t *end)
{
    unsigned count = 0;
    for (const uintptr_t *word = depth; word < end; word++) {
        /* On both processors, a frame pointer leads to the word below a return address. */
        const uintptr_t *target = (const uintptr_t *)*word;
        bool is_frame_pointer =
            target > word && target < end - 1 && *word % sizeof *word == 0 && is_wanted(target[1]);
        if (!is_frame_pointer && !is_wanted(*word))
            continue;
        if (count == MOST_SLOTS)
            return 0;
        found[count++] = (struct slot){word, *word};
    }
    return count;
}

void memos_learn(const uintptr_t *depth, const uintptr_t *addresses, unsigned count,
                 struct stack *stack)
{
    const uintptr_t *end = end_of_stack(depth);
    if (!end || end - depth > MOST_WORDS)
        return;
    unsigned in_bin = 0;
    for (struct memo *memo = *bin_at(depth); memo; memo = memo->next, in_bin++)
        if (memo->depth == depth && memo->stack == stack && drop_stale_slots(memo, end))
            return;
    if (memo_count == MOST_MEMOS || in_bin == MOST_IN_A_BIN)
        return;

    memset(wanted.sieve, 0, sizeof wanted.sieve);
    wanted.addresses = addresses;
    wanted.count = count;
    for (unsigned i = 0; i < count; i++)
        wanted.sieve[addresses[i] % SIEVE] = true;
    unsigned slots = find_slots(depth, end);
    struct memo *memo =
        has_found_every_frame(slots, stack) ? malloc(sizeof *memo + slots * sizeof *found) : NULL;
    if (!memo)
        return;
    *memo = (struct memo){.depth = depth, .stack = stack, .count = slots};
    memcpy(memo->slots, found, slots * sizeof *found);
    LL_PREPEND(*bin_at(depth), memo);
    memo_count++;
}

void memos_forget(void)
{
    for (struct memo **bin = bins; bin < bins + BINS; bin++) {
        while (*bin) {
            struct memo *memo = *bin;
            *bin = memo->next;
            free(memo);
        }
    }
    memo_count = 0;
}
