/* What one stack has kept over time, to tell which of a growing site's stacks is the cause.
 *
 * It has floors, as a trend does, but few and small ones, since a job may have very many stacks.
 * Moments are counts of the job's allocations. `site_last` is that of the site's latest allocation:
 * frees after the very last one are the job's shutdown, and play no part. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is ready. */
struct stack_level {
    struct stack_floor *floors;
    size_t floor_count;
    uint64_t last_empty;           /* the latest floor of no bytes */
    uint64_t site_last, live_then; /* as of the latest free */
};

/* Call these before the stack's `live` bytes change. */
void stack_level_note_allocation(struct stack_level *level, uint64_t live, uint64_t now);
void stack_level_note_free(struct stack_level *level, uint64_t live, uint64_t site_last);

/* The bytes that the stack had at the moment, and has never fallen below since. */
uint64_t stack_level_kept(const struct stack_level *level, uint64_t live, uint64_t site_last,
                          uint64_t moment);

void stack_level_clear(struct stack_level *level);
