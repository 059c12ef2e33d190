/* The heap's data. Private to heap/.
 *
 *   device ── context ── pool (one for each kind and flags) ── cache, arena ── block
 *      └──── account (one for each kind: counters and limits) ──┘
 *
 * One lock guards all of it but the atomics. A function in heap/ that isn't in heap.h is entered
 * and left with that lock held; one that "may unlock" drops it to wait or to call the driver. A
 * context, and so its pools and any block that a thread is working on, stays put meanwhile only
 * because that thread has entered it (contexts.h). */
#pragma once

#define HASH_NONFATAL_OOM 1
/* Keys are addresses, whose low bits are all alike. */
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)(*(const uintptr_t *)(key) / 512 * 0x9e3779b97f4a7c15UL >> 32))

#include "heap/heap.h"
#include "pool/arena.h"
#include "pool/cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uthash.h>
#include <utlist.h>

struct account {
    struct stats stats;
    size_t memory; /* of the device, or of the host */
    size_t limit, cache_limit, slack, limit_slack, headroom;

    size_t idle_bytes;
    size_t arriving_bytes; /* asked of the driver, and not yet answered */
    size_t shortage;       /* of headroom, when last measured, less what has gone back since */

    /* Kept by budget.c. */
    size_t rounding;
    size_t held_footprint, busy_footprint;
    size_t chunk_bytes, busy_chunk_bytes; /* of the shared chunks, and of busy blocks in them */
    struct chunk *chunks;
};

struct device {
    struct device *next;
    int ordinal;
    struct account accounts[KIND_COUNT]; /* but for pinned memory, which is the process's */
    CUcontext primary;
    unsigned primary_retains;
    bool primary_changing; /* a thread is retaining, releasing or resetting it */
};

struct context {
    struct context *next;
    CUcontext handle;
    uint64_t id; /* 0 until the first allocation */
    struct device *device;
    struct pool *pools;
    bool green;
    uint64_t peers; /* device_bit() of each device that can reach this one's device memory */

    unsigned entered;
    bool closing;

    bool overdue; /* the janitor saw blocks that the next free should release */
    _Atomic(CUstream) fill_stream;
};

struct pool {
    struct pool *next;
    struct context *context;
    struct account *account;
    enum kind kind;
    unsigned flags;
    struct cache cache; /* whole blocks; in a pinned pool, empty slabs */
    struct arena arena; /* slabs in use */
    struct slab_block *slabs;

    /* The janitor's. */
    unsigned ticks_overdue, ticks_since_stall;
    uint64_t patience;
};

enum role {
    WHOLE, /* one driver allocation, handed out as one */
    SLAB,  /* one driver allocation, carved up */
    PIECE, /* part of a slab */
};

enum state { LIVE, FREEING, IDLE };

struct block {
    struct cache_entry entry; /* first, so that the two convert */
    uintptr_t address;
    size_t requested; /* of a slab: by its smallest piece since it was last empty */
    struct pool *pool;
    union {
        struct chunk *chunk; /* of a small, whole block of device memory */
        struct span *span;   /* of a piece */
    };
    uint64_t serial; /* of a piece */
    unsigned char role, state;
    bool single_use; /* goes back to the driver when freed */
    UT_hash_handle hh;
};

struct slab_block {
    struct block block; /* first, so that the two convert */
    struct slab slab;
    struct slab_block *prev, *next;
};

struct heap {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* for any of the counts and flags that a thread may wait on */
    const struct options *options;
    unsigned pooled_kinds;
    bool exiting;
    struct heap *inherited; /* never read: it keeps a child's leak checker quiet */

    struct device *devices;
    struct context *contexts;
    struct account pinned;
    struct slab_block *initial_slab;
    bool initial_tried;

    struct block anchor;      /* at address 0: uthash would free the table whenever it emptied */
    struct block *by_address; /* whole blocks and pieces */
    void *by_range;           /* whole blocks and slabs, in a tsearch tree */
    uint64_t turn;            /* counts the blocks that have become idle */
    _Atomic uint64_t last_serial, last_serial_before_fork;

    unsigned squeezing, releasing;
    struct capture *captures;
    unsigned waiting; /* threads in a call that would invalidate a capture */

    _Atomic uint64_t launches_begun, launches_ended;
    atomic_uint launches_held;

    enum { JANITOR_NONE, JANITOR_RUNNING, JANITOR_GONE } janitor_state;
    pthread_t janitor;
    pthread_cond_t exit_began;
};

extern struct heap heap;

static inline size_t size_of(const struct block *block)
{
    return block->entry.item.size;
}

static inline uint64_t device_bit(const struct device *device)
{
    return (uint64_t)1 << (device->ordinal % 64);
}

static inline void heap_lock(void)
{
    pthread_mutex_lock(&heap.lock);
}

static inline void heap_unlock(void)
{
    pthread_mutex_unlock(&heap.lock);
}

/* Unlocks until something has changed. The second returns false once the deadline, on the
 * monotonic clock, has passed. */
void heap_wait(void);
bool heap_wait_until(uint64_t deadline);
void heap_notify(void);

/* Unlocks for a call into the driver's allocator; the second locks again and books the time. */
uint64_t heap_unlock_for_driver(void);
void heap_lock_after_driver(struct account *account, uint64_t began);
