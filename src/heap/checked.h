/* CUPOOL_CHECK's record of each block, live or freed. Private to check.c and pattern.c.
 *
 * They are apart from the heap's own records, because freed pieces merge in their slab. One thread
 * at a time has the turn to use them, so memory that it is reading reaches no new owner meanwhile.
 */
#pragma once

#include "containers/range_map.h"
#include "heap/state.h"
#include "trace/stacks.h"

struct checked {
    struct checked *prev, *next; /* in its context */
    const struct pool *pool;
    uintptr_t address;
    size_t size;
    struct range held;   /* the block and its guard, less what has had a new owner */
    struct range intact; /* should hold the pattern */
    bool is_freed, had_guard;
    struct stack *allocated, *freed;
};

/* May unlock. Returns false, with no turn, in a signal handler that has interrupted this thread's.
 */
bool checked_take_turn(void);
void checked_end_turn(void);
bool checked_is_own_turn(void);

/* A copy that is listed, or NULL if the host is out of memory. It must overlap no other. */
struct checked *checked_add(struct checked record);
void checked_drop(struct checked *record);

/* Any one that overlaps the range, or NULL. */
struct checked *checked_overlapping(struct range range);

/* That of the block which starts at the address, or NULL. */
struct checked *checked_at(uintptr_t address);
