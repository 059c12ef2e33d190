/* The totals of one trace: figures for each kind of memory on each device, and for each call stack.
 *
 * What a stack held at a moment, such as the peak, needs no second pass. The profile counts how
 * often each moment has come. Before a tally's live bytes change, it copies them to `at` if that
 * count has moved since its last change. */
#pragma once

#include "command/analysis/interval.h"
#include "command/analysis/marks.h"
#include "command/analysis/sites.h"
#include "command/analysis/stack_level.h"
#include "command/analysis/timeline.h"
#include "command/analysis/trend.h"
#include "containers/address_map.h"
#include "stats/fields.h"

struct total {
    uint64_t bytes, count;
};

/* A memory's peak; the last time that memory ran out; the end of the interval. */
enum moment { MOMENT_PEAK, MOMENT_SHORTAGE, MOMENT_INTERVAL, MOMENT_COUNT };

/* One kind of memory on one device, or the blocks that one inner pool has handed out there. */
struct memory {
    const char *name;
    const char *inner_pool; /* its name, or NULL for the driver's memory */
    enum kind kind;         /* of the driver's memory */
    int device;
    struct total allocated, live, destroyed;
    uint64_t frees, hits, failures;
    uint64_t peak_bytes, peak_time, peaks;
    uint64_t highest_bytes; /* above the peak, if a condensed trace has left that moment out */
    uint64_t reserved_bytes, peak_reserved_bytes, idle_at_shortage;
    uint64_t growth_time, live_at_growth; /* of the last rise of its reserved bytes */
    struct total lent;                    /* of the live blocks, those that back inner pools */
    struct timeline timeline;
    struct tally *tallies;
    struct address_map *blocks; /* the live ones, in a map that several memories may share */

    /* An inner pool's driver memory is shown as from this one site, whichever call grew the pool.
     */
    struct site own_site;
    struct stack own_stack;
};

/* What one stack did in one of the trace's pools; or that pool's blocks which back an inner one. */
struct tally {
    struct memory *memory;
    uint64_t pool, stack;
    struct memory *backs; /* the inner pool, or NULL */
    bool is_in_interval;
    struct total allocated, live, destroyed, at[MOMENT_COUNT];
    uint64_t frees, misses;
    uint64_t failures, largest_failure, last_error;
    uint64_t moments_seen[MOMENT_COUNT];
    struct tally *next_of_memory, *next_of_context, *next_of_site;
    struct traced_context *context;
    struct site_trend *site_trend;
    struct stack_level level;
    const struct series *series; /* of its latest block, if the profile has a history */
};

/* One site's live bytes in one memory. */
struct site_trend {
    struct trend trend;
    struct tally *tallies;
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

/* The last time that memory ran out. The event has a pool, or else the name of a call. */
struct shortage {
    uint64_t count, allocations_before;
    struct trace_event event;
    int device;
};

struct blind_spot_note {
    uint64_t spot;
    const char *detail;
};

enum mark {
    MARK_MISS,
    MARK_FAILURE,
    MARK_FLUSH,
    MARK_RESET,
    MARK_FORK,
    MARK_FINDING,
    MARK_OF_PROGRAM,
    MARK_COUNT
};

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
    bool is_condensed;
    uint64_t condensed_from;

    struct progress progress; /* as of the latest allocation */
    struct interval interval;
    struct shortage shortage;
    uint64_t most_growth; /* of one site; set when the report is made */

    struct memory **memories; /* inner pools first, then by kind, then by device */
    size_t memory_count;
    struct traced_pool *pools;
    size_t pool_count;
    struct stack *stacks; /* by number, from the unknown stack 0 */
    size_t stack_count;
    const char **names; /* by number, from the empty name 0; the symbols own the texts */
    size_t name_count;
    struct dictionary memory_index, contexts, tallies, findings, site_trends, blind_spots, ledgers;
    struct marks marks[MARK_COUNT];
    struct history *history; /* NULL unless a page is to be made */
};

void profile_clear(struct profile *profile);

static inline struct memory *profile_memory(const struct profile *profile, uint64_t pool)
{
    return profile->pools[pool - 1].memory;
}

static inline struct stack *profile_stack(const struct profile *profile, const struct tally *tally)
{
    return tally->backs ? &tally->backs->own_stack : &profile->stacks[tally->stack];
}

/* Whether cupool's own pools serve it, so that it has hits and misses. */
static inline bool memory_is_pooled(const struct memory *memory)
{
    return !memory->inner_pool && !kind_is_external(memory->kind);
}

static inline bool memory_has_reserved_bytes(const struct memory *memory)
{
    return memory->inner_pool ? memory->peak_reserved_bytes > 0
                              : kind_has_reserved_bytes(memory->kind);
}
