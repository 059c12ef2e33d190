#include "trace/stack_cache.h"

#include <pthread.h>
#include <utlist.h>

enum {
    MOST_SLOTS = 1024,
    MOST_WORDS = 1 << 17,
    MOST_ENTRIES = 1 << 16,
    MOST_IN_A_BIN = 1024,
    BINS = 1024,
};

/* It reads other functions' frames. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

struct slot {
    const uintptr_t *word;
    uintptr_t value;
};

/* Its slots include leftovers of earlier calls, which look like return addresses or frame pointers
 * and can't be told from the true ones until they change. */
struct cached_stack {
    struct cached_stack *next;
    const uintptr_t *depth;
    const struct stack *stack;
    unsigned count;
    unsigned last_mismatch; /* the slot that differed last time, and is compared first */
    struct slot slots[];
};

static struct cached_stack *bins[BINS];
static unsigned entry_count;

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

static struct cached_stack **bin_at(const uintptr_t *depth)
{
    return &bins[(uintptr_t)depth / 16 % BINS];
}

UNSANITIZED static bool matches(struct cached_stack *entry, const uintptr_t *end)
{
    const struct slot *slots = entry->slots;
    if (slots[entry->count - 1].word >= end ||
        *slots[entry->last_mismatch].word != slots[entry->last_mismatch].value)
        return false;
    for (unsigned i = 0; i < entry->count; i++) {
        if (*slots[i].word != slots[i].value) {
            entry->last_mismatch = i;
            return false;
        }
    }
    return true;
}

const struct stack *stack_cache_find(const uintptr_t *depth)
{
    const uintptr_t *end = end_of_stack(depth);
    for (struct cached_stack *entry = end ? *bin_at(depth) : NULL; entry; entry = entry->next)
        if (entry->depth == depth && matches(entry, end))
            return entry->stack;
    return NULL;
}

/* It may not have: on aarch64 a return address can be stored with a signature. */
static bool has_found_every_frame(unsigned count, const struct stack *stack)
{
    unsigned frames = 0;
    for (unsigned i = 0; i < count && frames < stack->count; i++)
        frames += found[i].value == stack->frames[frames].address;
    return frames == stack->count && count > 0;
}

/* The entry's stack is the current one, so any slot that differs was a leftover. */
UNSANITIZED static bool drop_stale_slots(struct cached_stack *entry, const uintptr_t *end)
{
    unsigned count = 0;
    for (const struct slot *slot = entry->slots; slot < entry->slots + entry->count; slot++)
        if (slot->word < end && *slot->word == slot->value)
            found[count++] = *slot;
    if (!has_found_every_frame(count, entry->stack))
        return false;
    memcpy(entry->slots, found, count * sizeof *found);
    entry->count = count;
    entry->last_mismatch = 0;
    return true;
}

/* The return addresses to look for. Most words are none, and the filter says so at once. */
enum { FILTER_SIZE = 2039 };
static struct {
    bool filter[FILTER_SIZE];
    const uintptr_t *addresses;
    unsigned count;
} wanted;

static bool is_wanted(uintptr_t value)
{
    for (unsigned i = 0; wanted.filter[value % FILTER_SIZE] && i < wanted.count; i++)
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

void stack_cache_add(const uintptr_t *depth, const uintptr_t *addresses, unsigned count,
                     const struct stack *stack)
{
    const uintptr_t *end = end_of_stack(depth);
    if (!end || end - depth > MOST_WORDS)
        return;
    unsigned in_bin = 0;
    for (struct cached_stack *entry = *bin_at(depth); entry; entry = entry->next, in_bin++)
        if (entry->depth == depth && entry->stack == stack && drop_stale_slots(entry, end))
            return;
    if (entry_count == MOST_ENTRIES || in_bin == MOST_IN_A_BIN)
        return;

    memset(wanted.filter, 0, sizeof wanted.filter);
    wanted.addresses = addresses;
    wanted.count = count;
    for (unsigned i = 0; i < count; i++)
        wanted.filter[addresses[i] % FILTER_SIZE] = true;
    unsigned slots = find_slots(depth, end);
    struct cached_stack *entry =
        has_found_every_frame(slots, stack) ? malloc(sizeof *entry + slots * sizeof *found) : NULL;
    if (!entry)
        return;
    *entry = (struct cached_stack){.depth = depth, .stack = stack, .count = slots};
    memcpy(entry->slots, found, slots * sizeof *found);
    LL_PREPEND(*bin_at(depth), entry);
    entry_count++;
}

void stack_cache_clear(void)
{
    for (struct cached_stack **bin = bins; bin < bins + BINS; bin++) {
        while (*bin) {
            struct cached_stack *entry = *bin;
            *bin = entry->next;
            free(entry);
        }
    }
    entry_count = 0;
}
