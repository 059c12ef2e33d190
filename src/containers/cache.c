#include "containers/cache.h"

#include "os/units.h"

size_t cache_size_class(size_t size)
{
    size_t top_bit = (size_t)1 << (63 - __builtin_clzl(size));
    return round_up(size, larger(top_bit / 8, 1));
}

void cache_put(struct cache *cache, struct cache_entry *entry, size_t size, uint64_t sequence,
               uint64_t now)
{
    *entry = (struct cache_entry){.item.size = size, .sequence = sequence, .idle_since = now};
    bins_insert(&cache->bins, &entry->item);
    cache->idle_bytes += entry->item.size;
}

void cache_remove(struct cache *cache, struct cache_entry *entry)
{
    bins_remove(&cache->bins, &entry->item);
    cache->idle_bytes -= entry->item.size;
}

struct cache_entry *cache_best_fit(const struct cache *cache, size_t least, size_t most,
                                   bin_filter *accept, const void *argument)
{
    return (struct cache_entry *)bins_find(&cache->bins, least, most, accept, argument);
}

double cache_cost(const struct cache_entry *entry, uint64_t sequence)
{
    return (double)entry->item.size * (double)(sequence - entry->sequence);
}

static struct cache_entry *next_candidate(const struct cache *cache,
                                          const struct cache_entry *previous)
{
    return (struct cache_entry *)bins_next_oldest(&cache->bins, (const struct bin_item *)previous);
}

struct cache_entry *cache_costliest(const struct cache *cache, uint64_t sequence)
{
    struct cache_entry *worst = next_candidate(cache, NULL);
    for (struct cache_entry *entry = worst; entry; entry = next_candidate(cache, entry))
        if (cache_cost(entry, sequence) > cache_cost(worst, sequence))
            worst = entry;
    return worst;
}

struct cache_entry *cache_oldest(const struct cache *cache, size_t smaller_than)
{
    struct cache_entry *oldest = NULL;
    for (struct cache_entry *entry = next_candidate(cache, NULL);
         entry && entry->item.size < smaller_than; entry = next_candidate(cache, entry))
        if (!oldest || entry->sequence < oldest->sequence)
            oldest = entry;
    return oldest;
}

struct cache_entry *cache_largest(const struct cache *cache)
{
    struct cache_entry *largest = NULL;
    for (struct cache_entry *entry = NULL; (entry = next_candidate(cache, entry));)
        largest = entry;
    return largest;
}
