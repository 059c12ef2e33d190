/* The counters for one kind of memory on one device. The caller does the locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum kind {
    KIND_DEVICE,
    KIND_PINNED,
    KIND_MANAGED,
    /* From the driver's stream-ordered pools of each of those. */
    KIND_ASYNC,
    KIND_ASYNC_PINNED,
    KIND_ASYNC_MANAGED,
    KIND_ARRAY,
    /* From cuMemCreate, on a device and on the host; and such memory of another process. */
    KIND_VMM,
    KIND_VMM_PINNED,
    KIND_IMPORTED,
    /* What the driver holds for the allocation nodes of graphs. */
    KIND_GRAPH,
    /* The program's own pages, pinned by cuMemHostRegister. */
    KIND_REGISTERED,
    KIND_COUNT
};

/* The kinds that the heap holds by address come first. */
#define POOLED_KIND_COUNT (KIND_MANAGED + 1)

/* Whose memory a kind takes. */
enum location { LOCATION_DEVICE, LOCATION_HOST, LOCATION_EITHER };

/* Why an allocation went straight to the driver. */
enum bypass {
    BYPASS_NONE,
    BYPASS_DISABLED,
    BYPASS_ARGUMENTS,
    BYPASS_CAPTURE,
    BYPASS_CONTEXT,
    BYPASS_COUNT
};

/* Why a pool had no block for an allocation. From MISS_SLACK on, it is also why a block goes back.
 */
enum miss_reason {
    MISS_NONE,
    MISS_NEW,      /* no block of the size has been freed */
    MISS_PENDING,  /* freed blocks are still waiting for the GPU */
    MISS_SLACK,    /* to use one, or to keep it, would waste too much */
    MISS_UNPROVEN, /* there was no sign that it would be asked for again */
    MISS_DECAY,
    MISS_LIMIT,
    MISS_HEADROOM,
    MISS_FLUSH,   /* memory ran out, here or in a neighbour, or the program asked */
    MISS_ALTERED, /* its last owner left it unfit for reuse */
    MISS_REASON_COUNT
};

enum { NO_DEVICE = -1 };

struct stats {
    enum kind kind;
    int device; /* NO_DEVICE for host memory, which belongs to the process */

    uint64_t allocations, frees, hits, failures;
    uint64_t live_count, live_bytes, peak_bytes, cumulative_bytes; /* as requested */
    uint64_t destroyed_count, destroyed_bytes; /* still live when their context went */
    uint64_t reserved_bytes, peak_reserved_bytes;
    uint64_t created_reserved_bytes, peak_created_reserved_bytes; /* by pools of cuMemPoolCreate */
    uint64_t driver_time;
    uint64_t bypassed[BYPASS_COUNT];
    uint64_t misses[MISS_REASON_COUNT];
};

const char *kind_name(enum kind kind);
enum location kind_location(enum kind kind);
const char *bypass_name(enum bypass reason);
const char *miss_reason_name(enum miss_reason reason);

bool kind_is_async(enum kind kind);

/* Whether the driver serves the kind, and cupool only counts it. */
bool kind_is_external(enum kind kind);

/* Whether its blocks are in the one set of addresses that the driver hands out, where a block may
 * be freed as another kind's. Those of other kinds are only numbers, or the program's own pages. */
bool kind_shares_addresses(enum kind kind);

/* Whether it is part of NVML's figure for the process. Managed memory isn't, and imported memory is
 * charged to the process that created it. */
bool kind_is_charged(enum kind kind);

/* Of the driver's stream-ordered pools, cupool reads only those of device memory. The other
 * external kinds hold nothing but their live blocks. */
bool kind_has_reserved_bytes(enum kind kind);

/* For the heap's kinds: cuMemFreeHost frees host memory, and cuMemFree the others. */
bool kinds_share_a_free(enum kind one, enum kind other);

/* It leaves the peak to stats_update_peak(). */
void stats_count_live(struct stats *stats, size_t size);
void stats_update_peak(struct stats *stats);

/* Both of those. */
void stats_count_allocation(struct stats *stats, size_t size);

void stats_count_free(struct stats *stats, size_t size);
void stats_uncount_free(struct stats *stats, size_t size);
void stats_count_destroyed(struct stats *stats, size_t size);
void stats_count_hit(struct stats *stats);
void stats_count_miss(struct stats *stats, enum miss_reason reason);
void stats_count_failure(struct stats *stats);
void stats_count_bypass(struct stats *stats, enum bypass reason);
void stats_count_driver_time(struct stats *stats, uint64_t time);

/* `peak` is a higher figure that has come and gone unseen, or 0. */
void stats_set_reserved(struct stats *stats, size_t bytes, size_t peak);
void stats_set_created_reserved(struct stats *stats, size_t bytes);

/* Counts at once the calls that a thread cache has served, but not their live bytes. */
void stats_count_cached(struct stats *stats, uint64_t hits, uint64_t frees, uint64_t bytes);

/* For the bytes that a thread cache has as credit. */
void stats_set_live_bytes(struct stats *stats, size_t bytes);
