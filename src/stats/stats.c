#include "stats/stats.h"

#include "os/units.h"

const char *kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {
        "device", "pinned", "managed",    "async",    "async_pinned", "async_managed",
        "array",  "vmm",    "vmm_pinned", "imported", "graph",        "registered"};
    return names[kind];
}

enum location kind_location(enum kind kind)
{
    static const enum location locations[KIND_COUNT] = {
        [KIND_DEVICE] = LOCATION_DEVICE,     [KIND_PINNED] = LOCATION_HOST,
        [KIND_MANAGED] = LOCATION_EITHER,    [KIND_ASYNC] = LOCATION_DEVICE,
        [KIND_ASYNC_PINNED] = LOCATION_HOST, [KIND_ASYNC_MANAGED] = LOCATION_EITHER,
        [KIND_ARRAY] = LOCATION_DEVICE,      [KIND_VMM] = LOCATION_DEVICE,
        [KIND_VMM_PINNED] = LOCATION_HOST,   [KIND_IMPORTED] = LOCATION_DEVICE,
        [KIND_GRAPH] = LOCATION_DEVICE,      [KIND_REGISTERED] = LOCATION_HOST};
    return locations[kind];
}

bool kind_is_async(enum kind kind)
{
    return kind >= KIND_ASYNC && kind <= KIND_ASYNC_MANAGED;
}

bool kind_is_external(enum kind kind)
{
    return kind >= POOLED_KIND_COUNT && kind != KIND_ARRAY;
}

bool kind_shares_addresses(enum kind kind)
{
    return !kind_is_external(kind) || kind_is_async(kind);
}

bool kind_is_charged(enum kind kind)
{
    return kind_location(kind) == LOCATION_DEVICE && kind != KIND_IMPORTED;
}

bool kind_has_reserved_bytes(enum kind kind)
{
    return kind == KIND_ASYNC || !kind_is_external(kind);
}

bool kinds_share_a_free(enum kind one, enum kind other)
{
    return (kind_location(one) == LOCATION_HOST) == (kind_location(other) == LOCATION_HOST);
}

const char *miss_reason_name(enum miss_reason reason)
{
    static const char *const names[MISS_REASON_COUNT] = {
        "none",  "new",   "pending",  "slack", "unproven",
        "decay", "limit", "headroom", "flush", "altered"};
    return names[reason];
}

const char *bypass_name(enum bypass reason)
{
    static const char *const names[BYPASS_COUNT] = {"none", "disabled", "arguments", "capture",
                                                    "context"};
    return names[reason];
}

void stats_count_live(struct stats *stats, size_t size)
{
    stats->allocations++;
    stats->live_count++;
    stats->live_bytes += size;
    stats->cumulative_bytes += size;
}

void stats_update_peak(struct stats *stats)
{
    stats->peak_bytes = larger(stats->peak_bytes, stats->live_bytes);
}

void stats_count_allocation(struct stats *stats, size_t size)
{
    stats_count_live(stats, size);
    stats_update_peak(stats);
}

void stats_count_free(struct stats *stats, size_t size)
{
    stats->frees++;
    stats->live_count--;
    stats->live_bytes -= size;
}

void stats_uncount_free(struct stats *stats, size_t size)
{
    stats->frees--;
    stats->live_count++;
    stats->live_bytes += size;
}

void stats_count_destroyed(struct stats *stats, size_t size)
{
    stats->destroyed_count++;
    stats->destroyed_bytes += size;
    stats->live_count--;
    stats->live_bytes -= size;
}

void stats_count_hit(struct stats *stats)
{
    stats->hits++;
}

void stats_count_miss(struct stats *stats, enum miss_reason reason)
{
    stats->misses[reason]++;
}

void stats_count_failure(struct stats *stats)
{
    stats->failures++;
}

void stats_count_bypass(struct stats *stats, enum bypass reason)
{
    stats->bypassed[reason]++;
}

void stats_count_driver_time(struct stats *stats, uint64_t time)
{
    stats->driver_time += time;
}

void stats_set_reserved(struct stats *stats, size_t bytes, size_t peak)
{
    stats->reserved_bytes = bytes;
    stats->peak_reserved_bytes = larger(stats->peak_reserved_bytes, larger(bytes, peak));
}

void stats_set_created_reserved(struct stats *stats, size_t bytes)
{
    stats->created_reserved_bytes = bytes;
    stats->peak_created_reserved_bytes = larger(stats->peak_created_reserved_bytes, bytes);
}

void stats_count_cached(struct stats *stats, uint64_t hits, uint64_t frees, uint64_t bytes)
{
    stats->allocations += hits;
    stats->hits += hits;
    stats->frees += frees;
    stats->live_count += hits - frees;
    stats->cumulative_bytes += bytes;
}

void stats_set_live_bytes(struct stats *stats, size_t bytes)
{
    stats->live_bytes = bytes;
}
