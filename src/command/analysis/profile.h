/* The totals of one trace: figures for each kind of memory on each device, and for each call stack.
 *
 * What a stack held at the peak needs no second pass. A memory counts its new peaks. Before a
 * tally's live bytes change, it copies them to `at_peak` if that count has moved since its last
 * change. */
#pragma once

#include "command/analysis/marks.h"
#include "command/analysis/stack.h"
#include "command/analysis/timeline.h"
#include "stats/fields.h"

struct total {
    uint64_t bytes, count;
};

/* One kind of memory on one device. */
struct memory {
    struct cell name;
    enum kind kind;
    int device;
    uint64_t capacity;
    struct total allocated, live, destroyed;
    uint64_t frees, hits, failures;
    uint64_t peak_bytes, peak_time, peaks;
    uint64_t reserved_bytes, peak_reserved_bytes;
    struct timeline timeline;
    struct tally *tallies;
};

/* What one stack did in one of the trace's pools. */
struct tally {
    struct memory *memory;
    uint64_t stack;
    struct total allocated, live, at_peak, destroyed;
    uint64_t frees, misses;
    uint64_t failures, largest_failure, last_error;
    uint64_t peaks_seen;
    struct tally *next_of_memory, *next_of_context;
    struct traced_context *context;
};

struct traced_pool {
    struct memory *memory; /* NULL for a kind from a later release */
    struct traced_context *context;
};

/* Findings with the same bug, pool and stacks are merged. `event` is the first of them. */
struct finding {
    struct trace_event event;
    uint64_t count;
};

enum mark { MARK_MISS, MARK_FAILURE, MARK_FLUSH, MARK_RESET, MARK_FORK, MARK_FINDING, MARK_COUNT };

/* Its texts are printable. */
struct profile {
    char *file, *host, *command, *label;
    char **settings;
    size_t setting_count;
    uint64_t pid, start, duration, events, last_offset;
    int rank;
    bool checked;
    uint64_t unchecked_blocks; /* 0 if the trace doesn't say */
    enum trace_state state;

    struct memory **memories; /* by kind, then by device */
    size_t memory_count;
    struct traced_pool *pools;
    size_t pool_count;
    struct stack *stacks; /* by number, from the unknown stack 0 */
    size_t stack_count;
    const char **names; /* by number, from the empty name 0; the symbols own the texts */
    size_t name_count;
    struct dictionary memory_index, contexts, tallies, findings;
    struct marks marks[MARK_COUNT];
};

void profile_clear(struct profile *profile);

static inline struct memory *profile_memory(const struct profile *profile, uint64_t pool)
{
    return profile->pools[pool - 1].memory;
}
