/* The counters for one kind of memory on one device. Their owner does the locking. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum kind { KIND_DEVICE, KIND_PINNED, KIND_MANAGED, KIND_ASYNC, KIND_COUNT };

/* Why an allocation went straight to the driver. */
enum bypass {
    BYPASS_NONE,
    BYPASS_DISABLED,
    BYPASS_ARGUMENTS,
    BYPASS_CAPTURE,
    BYPASS_CONTEXT,
    BYPASS_COUNT
};

enum { NO_DEVICE = -1 };

struct stats {
    enum kind kind;
    int device; /* NO_DEVICE for pinned memory, which belongs to the process */

    uint64_t allocations, frees, hits, failures;
    uint64_t live_count, live_bytes, peak_bytes, cumulative_bytes; /* as requested */
    uint64_t destroyed_count, destroyed_bytes; /* still live when their context went */
    uint64_t reserved_bytes, peak_reserved_bytes;
    uint64_t driver_time;
    uint64_t bypassed[BYPASS_COUNT];
};

const char *kind_name(enum kind kind);
const char *bypass_name(enum bypass reason);

void stats_count_allocation(struct stats *stats, size_t size);
void stats_count_free(struct stats *stats, size_t size);
void stats_uncount_free(struct stats *stats, size_t size);
void stats_count_destroyed(struct stats *stats, size_t size);
void stats_count_reserved(struct stats *stats, size_t size);
