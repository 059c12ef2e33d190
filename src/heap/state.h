/* The heap's data. Private to heap/.
 *
 *   device ── context ── pool (one for each kind and flags) ── cache, arena ── block
 *      └──── account (one for each kind: counters and limits) ──┘
 *
 * A memory resource has a private pool, which is in its context's list with the others and has an
 * account to itself.
 *
 * One lock guards all of it but the atomics, the fences and the lanes. A function in heap/ that
 * isn't in heap.h is entered and left with that lock held; one that "may unlock" drops it to wait
 * or to call the driver. A context, and so its pools and any block that a thread is working on,
 * stays put meanwhile only because that thread has entered it (contexts.h). */
#pragma once

#define HASH_NONFATAL_OOM 1
/* Keys are addresses, whose low bits are all alike. */
#define HASH_FUNCTION(key, length, hash) ((hash) = scatter(*(const uintptr_t *)(key) / 512))

#include "containers/arena.h"
#include "containers/cache.h"
#include "driver/scan.h"
#include "heap/fences.h"
#include "heap/heap.h"
#include "heap/private.h"
#include "os/undisturbed.h"
#include "os/units.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uthash.h>
#include <utlist.h>

static inline unsigned scatter(uint64_t key)
{
    key *= 0x9e3779b97f4a7c15UL;
    return (unsigned)(key >> 32 ^ key >> 52);
}

struct account {
    struct stats stats;
    size_t memory; /* of the device, or of the host */
    size_t limit, cache_limit, defer_limit, slack, limit_slack, headroom;

    size_t idle_bytes, waiting_bytes, lent_bytes;
    size_t arriving_bytes; /* asked of the driver, and not yet answered */
    size_t shortage;       /* of headroom, when last measured, less what has gone back since */
    size_t measure_above;  /* the footprint at which a miss should measure that again */
    uint64_t measured_at;
    unsigned releasing_upstream; /* threads that are giving a block back to one */

    size_t initial_size;
    struct slab_block *initial_slab;
    bool initial_tried;

    /* Kept by budget.c. */
    size_t rounding;
    size_t held_footprint, busy_footprint;
    size_t chunk_bytes, busy_chunk_bytes; /* of the shared chunks, and of busy blocks in them */
    struct keyed *chunks;
};

struct index {
    struct keyed *regions;
    struct region *last_emptied;
    void *by_range;
};

struct async_pool {
    _Atomic(CUmemoryPool) pool; /* set under the lock on the settings */
    bool used;                  /* since the last tick */
    size_t period_peak;
    uint64_t period_began, last_use;
};

struct device {
    struct device *next;
    int ordinal;
    struct account accounts[KIND_COUNT]; /* but for pinned memory, which is the process's */
    struct async_pool async;
    CUcontext primary;
    unsigned primary_retains;
    bool primary_changing; /* a thread is retaining, releasing or resetting it */
};

struct context {
    struct context *next;
    CUcontext handle;
    uint64_t id;     /* 0 until the first allocation */
    uint64_t number; /* in the trace */
    struct device *device;
    struct pool *pools;
    bool green;
    uint64_t peers; /* device_bit() of each device that can reach this one's device memory */

    unsigned entered;
    bool closing;

    bool overdue; /* the janitor saw blocks that the next free should release */
    bool has_abandoned_pools;
    _Atomic(CUstream) fill_stream;
    struct fences fences;

    /* Kept by check.c. */
    struct checked *checked;
    struct scanner scanner;
    bool scanner_tried, has_unchecked;
};

struct pool {
    struct pool *next;
    struct context *context;
    struct account *account;
    struct index *index;
    const struct upstream *upstream; /* NULL for the driver */
    bool is_private;
    enum kind kind;
    unsigned flags;
    struct cache cache; /* whole blocks; in a pinned pool, empty slabs */
    struct arena arena; /* slabs in use */
    struct slab_block *slabs;
    struct bin_item *waiting;                /* oldest first */
    size_t waiting_bytes, waiting_in_chunks; /* the second counts blocks */
    size_t unfenced_bytes, frees_since_poll;
    uint64_t launches_at_poll;

    /* The janitor's. */
    unsigned ticks_overdue, ticks_since_stall;
    uint64_t patience;
};

struct private_pool {
    struct pool pool; /* first, so that the two convert; its context is NULL once that has gone */
    struct account account;
    struct upstream upstream;
    struct index index; /* with an upstream, whose blocks may lie within the heap's */
    int device;
    bool has_other_devices;
    unsigned forks;
    bool abandoned; /* its resource has gone, and it goes once no thread is in the context */

    /* Kept by streams.c. */
    struct stream_queue *queues;
    struct mark *spare_marks;
    uint64_t last_ticket;
};

enum role {
    WHOLE, /* one driver allocation, handed out as one */
    SLAB,  /* one driver allocation, carved up */
    PIECE, /* part of a slab */
};

enum state {
    LIVE,
    FREEING,
    LENT,    /* to a lane, which alone knows whether it is live */
    WAITING, /* freed, but the GPU may still use it; its entry has the fence for a turn */
    IDLE,
};

struct block {
    struct cache_entry entry; /* first, so that the two convert */
    uintptr_t address;
    size_t requested; /* with any guard; of a slab, by its smallest piece since it was last empty */
    struct pool *pool;
    union {
        struct chunk *chunk; /* of a small, whole block of device memory */
        struct span *span;   /* of a piece */
    };
    union {
        uint64_t serial;      /* of a piece */
        uint64_t page_faults; /* of the process, when a managed block was handed out */
    };
    struct mark *mark; /* of a waiting block that was freed on a stream */
    unsigned char role, state;
    bool single_use;       /* goes back to the driver when freed */
    bool registered;       /* a slab of cupool's own pages */
    bool crowded;          /* a busy GPU kept idle blocks from making way for its miss */
    unsigned char intents; /* a bit for each that its owner has had */
};

struct slab_block {
    struct block block; /* first, so that the two convert */
    struct slab slab;
    struct slab_block *prev, *next;
};

/* The process's page faults, as managed.c last counted them. */
struct faults {
    uint64_t minor, major, launches;
    uint64_t moving_until;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is only one
struct heap {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* for any of the counts and flags that a thread may wait on */
    const struct options *options;
    unsigned pooled_kinds;
    bool exiting;
    unsigned forks; /* between the first process and this one */
    struct lane *lanes;
    struct faults faults;
    void *inherited; /* never read: it keeps a child's leak checker quiet */

    struct device *devices;
    struct context *contexts;
    struct account pinned;

    struct index index;
    uint64_t turn; /* counts the blocks that have become idle */
    uint64_t last_serial, last_serial_before_fork;

    struct keyed *async_records;
    unsigned async_records_in_use; /* when the others were last dropped */
    pthread_mutex_t settings_lock; /* of stream-ordered pools; never held with the other */
    struct claim *claims;
    bool pooled_async;

    size_t guard_size; /* added to each of the program's requests */
    bool watched;      /* by a trace or a check; never changes */
    bool checking, check_turn_taken;
    pthread_t check_turn_owner;
    void *checked;                 /* a tree of check.c's records */
    const uint64_t *replayed_time; /* NULL in a real run */
    uint64_t last_context_number;

    unsigned squeezing, releasing;
    struct capture *captures;
    unsigned waiting; /* threads in a call that would invalidate a capture */

    enum { JANITOR_NONE, JANITOR_RUNNING, JANITOR_GONE } janitor_state;
    pthread_t janitor;
    pthread_cond_t exit_began;

    /* Lanes read these all the time, so each group has a cache line to itself. */
    _Alignas(64) bool deferring; /* never changes */
    atomic_uint lane_count;      /* of those with loans */
    _Alignas(64) _Atomic uint64_t launches_begun;
    _Atomic uint64_t launches_ended;
    atomic_uint launches_held;
};

extern struct heap heap;

static inline size_t size_of(const struct block *block)
{
    return block->entry.item.size;
}

/* The size of a whole block or a piece, as its owner knows it. */
static inline size_t size_asked(const struct block *block)
{
    return block->requested - (block->pool->is_private ? 0 : heap.guard_size);
}

/* The clock that idle blocks age by. */
static inline uint64_t heap_now(void)
{
    return heap.replayed_time ? *heap.replayed_time : read_clock(CLOCK_MONOTONIC_COARSE);
}

static inline bool is_freed(const struct block *block)
{
    return block->state == WAITING || block->state == IDLE;
}

static inline bool shares_chunk(const struct block *block)
{
    return block->role == WHOLE && block->chunk;
}

static inline bool is_pooled(enum kind kind)
{
    return heap.pooled_kinds & 1U << kind;
}

static inline uint64_t device_bit(const struct device *device)
{
    return (uint64_t)1 << (device->ordinal % 64);
}

/* A trace or a check spends much of its time under the lock, and a handler that calls exit(), as
 * many do for Ctrl-C, would wait there for its own thread. */
static inline void heap_lock(void)
{
    if (heap.watched)
        undisturbed_begin();
    pthread_mutex_lock(&heap.lock);
}

static inline void heap_unlock(void)
{
    pthread_mutex_unlock(&heap.lock);
    if (heap.watched)
        undisturbed_end();
}

/* Unlocks until something has changed. The second returns false once the deadline, on the
 * monotonic clock, has passed. */
void heap_wait(void);
bool heap_wait_until(uint64_t deadline);
void heap_notify(void);

/* Unlocks for a call into the driver's allocator; the second locks again and books the time. */
uint64_t heap_unlock_for_driver(void);
void heap_lock_after_driver(struct account *account, uint64_t began);
