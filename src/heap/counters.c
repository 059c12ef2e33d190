#include "heap/counters.h"

#include "external/counts.h"
#include "heap/context_lifecycle.h"
#include "heap/heap.h"
#include "heap/thread_cache.h"
#include "os/lock.h"

struct stats *counters_of(enum kind kind, const struct device *device)
{
    if (kind_is_external(kind)) {
        struct external_counts *counts = external_counts_of(kind, device);
        return counts ? &counts->stats : NULL;
    }
    struct account *account = account_shared(kind, device);
    return account ? &account->stats : NULL;
}

const struct device *counters_current_device_unlocking(enum kind kind)
{
    return kind_location(kind) == LOCATION_HOST ? NULL : device_current_unlocking();
}

CUresult heap_count_bypass(enum kind kind, enum bypass reason, CUresult result)
{
    lock_take();
    struct stats *stats = counters_of(kind, counters_current_device_unlocking(kind));
    if (stats)
        stats_count_bypass(stats, reason);
    if (stats && result != CUDA_SUCCESS)
        stats_count_failure(stats);
    lock_release();
    return result;
}

static bool is_used(const struct stats *stats)
{
    return stats && stats->allocations + stats->failures + stats->bypassed[BYPASS_ARGUMENTS] +
                            stats->bypassed[BYPASS_CAPTURE] >
                        0;
}

/* Unlike counters_of(), it creates none. */
static void copy_if_used(enum kind kind, const struct device *device, struct stats *list,
                         size_t capacity, size_t *count)
{
    const struct account *account =
        kind_is_external(kind) ? NULL : account_find_shared(kind, device);
    const struct external_counts *counts = external_counts_find(kind, device);
    const struct stats *stats = account ? &account->stats : counts ? &counts->stats : NULL;
    if (is_used(stats) && *count < capacity)
        list[(*count)++] = *stats;
}

size_t counters_copy(struct stats *list, size_t capacity)
{
    thread_caches_report_counts();
    size_t count = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind_location(kind) == LOCATION_HOST)
            copy_if_used(kind, NULL, list, capacity, &count);
        else
            FOR_EACH_DEVICE (device)
                copy_if_used(kind, device, list, capacity, &count);
    }
    return count;
}

struct stats *heap_stats(size_t *count)
{
    lock_take();
    size_t most = KIND_COUNT;
    FOR_EACH_DEVICE (device)
        most += KIND_COUNT;
    struct stats *list = calloc(most, sizeof *list);
    *count = list ? counters_copy(list, most) : 0;
    lock_release();
    return list;
}

size_t heap_managed_bytes(void)
{
    lock_take();
    contexts_drop_dead_primaries_unlocking();
    thread_caches_flush();
    size_t bytes = 0;
    FOR_EACH_DEVICE (device) {
        const struct stats *stats = counters_of(KIND_MANAGED, device);
        bytes += stats ? stats->live_bytes : 0;
    }
    FOR_EACH_POOL (pool, NULL)
        if (!pool->policy.serves_program && pool->policy.kind == KIND_MANAGED)
            bytes += pool->account->stats.live_bytes;
    lock_release();
    return bytes;
}
