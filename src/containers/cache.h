/* Idle driver allocations, kept whole and found by their actual size. A block enters only once the
 * GPU is done with it (heap/ decides that), so anything here can be handed out at once.
 *
 * Age for eviction counts frees, not seconds, so that the same calls always evict the same blocks.
 * The caller does the locking. A zeroed `struct cache` is empty. */
#pragma once

#include "containers/bins.h"

struct cache_entry {
    struct bin_item item;
    uint64_t sequence;   /* the caller's count of frees when it became idle */
    uint64_t idle_since; /* the caller's clock at that moment */
};

struct cache {
    struct bins bins;
    size_t idle_bytes;
};

/* The size to ask the driver for, so that nearby sizes can share the block later: one of 8 classes
 * for each doubling. */
size_t cache_size_class(size_t size);

void cache_put(struct cache *cache, struct cache_entry *entry, size_t size, uint64_t sequence,
               uint64_t now);
void cache_remove(struct cache *cache, struct cache_entry *entry);

/* A best fit of `least` to `most` bytes that `accept`, if there is one, agrees to; or NULL. */
struct cache_entry *cache_best_fit(const struct cache *cache, size_t least, size_t most,
                                   bin_filter *accept, const void *argument);

/* What keeping an entry has cost so far: size times age. */
double cache_cost(const struct cache_entry *entry, uint64_t sequence);

/* The entry with the highest cost, or NULL. */
struct cache_entry *cache_costliest(const struct cache *cache, uint64_t sequence);

/* The oldest entry below a size, or NULL. */
struct cache_entry *cache_oldest(const struct cache *cache, size_t smaller_than);

/* An entry within 3% of the largest, or NULL. */
struct cache_entry *cache_largest(const struct cache *cache);
