#include "stats/stats.h"

#include "os/units.h"

const char *kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {"device", "pinned", "managed", "async"};
    return names[kind];
}

const char *bypass_name(enum bypass reason)
{
    static const char *const names[BYPASS_COUNT] = {"none", "disabled", "arguments", "capture",
                                                    "context"};
    return names[reason];
}

void stats_count_allocation(struct stats *stats, size_t size)
{
    stats->allocations++;
    stats->live_count++;
    stats->live_bytes += size;
    stats->cumulative_bytes += size;
    stats->peak_bytes = larger(stats->peak_bytes, stats->live_bytes);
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

void stats_count_reserved(struct stats *stats, size_t size)
{
    stats->reserved_bytes += size;
    stats->peak_reserved_bytes = larger(stats->peak_reserved_bytes, stats->reserved_bytes);
}
