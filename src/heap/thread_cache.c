#include "heap/thread_cache.h"

#include "driver/context.h"
#include "gpu/captures.h"
#include "gpu/launches.h"
#include "gpu/work.h"
#include "heap/budget.h"
#include "heap/reuse.h"
#include "heap/slabs.h"
#include "options/active.h"
#include "os/debug.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/units.h"

#include <pthread.h>
#include <utlist.h>

enum { MOST_ENTRIES = 128, BINS = 16 };

/* What a cache may hold with deferred frees, since all of it may be pending. */
#define MOST_DEFERRED_BYTES (64 * MIB)

/* Between launches, events have to be recorded on time, which is pending.c's job. So deferred frees
 * go to a cache only after this many allocations without a launch. */
enum { QUIET_ALLOCATIONS = 32 };

struct entry {
    struct block *block;
    uintptr_t address;
    struct bin *bin;
    bool is_free;       /* it is in the bin, and not with the program */
    struct entry *next; /* in the bin */
    uint64_t fence;     /* that must pass before it leaves the bin, or 0 */
};

/* The blocks for one exact request. */
struct bin {
    /* Only the cache's own thread uses these. */
    size_t size;
    enum kind kind;
    unsigned flags;
    bool repeated;           /* the request has come twice */
    unsigned frees_to_fence; /* since the last fence began */

    struct entry *first, *last; /* the free ones, oldest first */
    unsigned entry_count;       /* free or not */
};

/* What the account of one kind doesn't know yet. */
struct tally {
    struct account *account;
    size_t credit;
    uint64_t hits, frees, cumulative_bytes;
};

/* Its thread holds `lock` to use it. Another thread holds both that and the one lock. */
struct thread_cache {
    atomic_bool lock;
    bool in_driver;          /* its thread is waiting for the context, or polling it */
    struct context *context; /* of all its blocks */
    uint64_t context_key;
    uint64_t launches; /* the count when it got its first block */
    struct tally tallies[POOLED_KIND_COUNT];
    struct bin bins[BINS];
    struct address_map by_address; /* to a pointer into `entries` */
    struct entry entries[MOST_ENTRIES];
    struct entry *last_taken; /* or NULL; most frees are of this one, which saves them the map */
    unsigned entry_count;
    size_t bytes;
    struct thread_cache *prev, *next;

    /* Only its own thread uses these. */
    unsigned polls; /* since it last asked for another block */
    bool polls_often;
    unsigned quiet_allocations;
    uint64_t launches_seen;
};

static _Thread_local struct thread_cache *own_cache;

/* Those that have blocks. Every free reads the count, so it has a cache line to itself. */
static RESET_IN_CHILD struct {
    _Alignas(64) atomic_uint count;
    struct thread_cache *list;
} caches;

static pthread_key_t thread_end;
static bool has_thread_end;

static bool defers_frees(void)
{
    return active_options->free == FREE_DEFERRED;
}

static struct bin *bin_for(struct thread_cache *cache, enum kind kind, size_t size)
{
    _Static_assert(POOLED_KIND_COUNT <= 4, "the kind has two bits");
    uint64_t hash = (size * 4 + kind) * 0x9e3779b97f4a7c15;
    return &cache->bins[(hash >> 32 ^ hash >> 52) % BINS];
}

static bool bin_is_for(const struct bin *bin, enum kind kind, unsigned flags, size_t size)
{
    return bin->size == size && bin->kind == kind && bin->flags == flags;
}

static bool has_room(const struct thread_cache *cache, const struct account *account, size_t size)
{
    return cache->entry_count < MOST_ENTRIES &&
           (!defers_frees() ||
            cache->bytes + size <= smaller(MOST_DEFERRED_BYTES, account->defer_limit));
}

/* Counts the free too. */
static void put_in_bin(struct thread_cache *cache, struct entry *entry, uint64_t fence)
{
    struct bin *bin = entry->bin;
    entry->next = NULL;
    entry->fence = fence;
    entry->is_free = true;
    *(bin->first ? &bin->last->next : &bin->first) = entry;
    bin->last = entry;
    cache->tallies[bin->kind].frees++;
    cache->tallies[bin->kind].credit += bin->size;
}

/* ---- With the one lock ---- */

/* Needs the cache's lock too, unless it is this thread's. */
static void report_tally(struct tally *tally)
{
    if (!tally->account)
        return;
    struct stats *stats = &tally->account->stats;
    stats_count_cached(stats, tally->hits, tally->frees, tally->cumulative_bytes);
    stats_set_live_bytes(stats, stats->live_bytes - tally->credit);
    *tally = (struct tally){.account = tally->account};
}

static void report_tallies(struct thread_cache *cache)
{
    for (enum kind kind = 0; kind < POOLED_KIND_COUNT; kind++)
        report_tally(&cache->tallies[kind]);
}

void thread_caches_report_counts(void)
{
    ASSERT(lock_is_held());
    for (struct thread_cache *cache = caches.list; cache; cache = cache->next) {
        if (!spin_lock_take_unless_stuck(&cache->lock))
            continue;
        report_tallies(cache);
        spin_lock_release(&cache->lock);
    }
}

static void flush(struct thread_cache *cache)
{
    spin_lock_take(&cache->lock);
    /* The cache's thread is in the driver without having entered the context. That was safe, since
     * a teardown or a capture begins with this flush. From here on it must hold them off like any
     * other thread, so do that for it. It undoes both steps in lock_cache_after_driver(). */
    if (cache->in_driver) {
        cache->in_driver = false;
        context_list_entry(cache->context);
        captures_exclude();
    }
    report_tallies(cache);
    for (struct entry *entry = cache->entries; entry < cache->entries + cache->entry_count;
         entry++) {
        if (entry->is_free)
            reuse_take_back(entry->block, (struct reuse_condition){.fence = entry->fence});
        else
            block_move(entry->block, BLOCK_LIVE);
        address_map_remove(&cache->by_address, entry->address);
        entry->bin->first = NULL;
        entry->bin->entry_count = 0;
    }
    cache->entry_count = 0;
    cache->last_taken = NULL;
    cache->bytes = 0;
    spin_lock_release(&cache->lock);
    DL_DELETE(caches.list, cache);
    caches.count--;
}

void thread_caches_flush(void)
{
    ASSERT(lock_is_held());
    while (caches.list)
        flush(caches.list);
}

static bool is_over_peak(const struct account *account)
{
    return account->stats.live_bytes > account->stats.peak_bytes;
}

static void take_credit(struct thread_cache *cache, const struct account *account)
{
    if (cache->tallies[account->stats.kind].account == account)
        report_tally(&cache->tallies[account->stats.kind]);
}

void thread_caches_update_peak(struct account *account)
{
    ASSERT(lock_is_held());
    if (is_over_peak(account) && own_cache && own_cache->entry_count > 0)
        take_credit(own_cache, account);

    /* A cache that has given its credit stays locked to the end, so a new peak is that of one
     * moment. */
    struct thread_cache *end = caches.list;
    for (; end && is_over_peak(account); end = end->next) {
        spin_lock_take(&end->lock);
        take_credit(end, account);
    }
    stats_update_peak(&account->stats);
    for (struct thread_cache *cache = caches.list; cache != end; cache = cache->next)
        spin_lock_release(&cache->lock);
}

static void delete_own_cache(void)
{
    address_map_clear(&own_cache->by_address);
    free(own_cache);
    own_cache = NULL;
}

static void end_thread(void *unused)
{
    (void)unused;
    lock_take();
    if (own_cache->entry_count > 0)
        flush(own_cache);
    lock_release();
    delete_own_cache();
}

void thread_caches_start(void)
{
    has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

void thread_caches_reset_in_child(void)
{
    if (!own_cache)
        return;
    pthread_setspecific(thread_end, NULL);
    delete_own_cache();
}

/* NULL if the thread can't have one. */
static struct thread_cache *create_own_cache(void)
{
    struct thread_cache *cache = has_thread_end ? calloc(1, sizeof *cache) : NULL;
    if (cache && pthread_setspecific(thread_end, cache) == 0)
        return own_cache = cache;
    free(cache);
    return NULL;
}

void thread_cache_note_allocation(const struct pool *pool, size_t size)
{
    const struct pool_policy *policy = &pool->policy;
    struct thread_cache *cache = own_cache ? own_cache : create_own_cache();
    if (!cache)
        return;
    uint64_t launches = launches_so_far();
    if (launches != cache->launches_seen)
        cache->quiet_allocations = 0;
    else if (cache->quiet_allocations < QUIET_ALLOCATIONS)
        cache->quiet_allocations++;
    cache->launches_seen = launches;

    struct bin *bin = bin_for(cache, policy->kind, size);
    if (bin_is_for(bin, policy->kind, policy->flags, size))
        bin->repeated = true;
    else if (bin->entry_count == 0)
        *bin = (struct bin){.size = size, .kind = policy->kind, .flags = policy->flags};
}

/* Whatever makes this false for a block that is in a cache has to flush the caches. */
static bool is_safe_to_cache(const struct block *block)
{
    const struct pool *pool = block->pool;
    /* A cache limit counts empty slabs, and a cached sub-block would keep its slab from being one.
     */
    if (block->role == ROLE_SUB_BLOCK && pool->account->cache_limit < AUTOMATIC)
        return false;
    return pool->policy.thread_cached && !tracing && active_options->pools != 0 &&
           slabs_allow_reuse(block) && !budget_keeps_nothing(pool->account) && !captures_active() &&
           !pool->context->closing && work_is_only_owners(pool->context, pool->policy.host_access);
}

static bool wants(const struct thread_cache *cache, const struct bin *bin,
                  const struct block *block)
{
    const struct pool *pool = block->pool;
    bool is_quiet =
        cache->quiet_allocations == QUIET_ALLOCATIONS && cache->launches_seen == launches_so_far();
    return bin->repeated &&
           bin_is_for(bin, pool->policy.kind, pool->policy.flags, block->requested) &&
           (cache->entry_count == 0 || cache->context == pool->context) &&
           (is_quiet || !defers_frees()) && has_room(cache, pool->account, block->size);
}

/* This is the cache's own thread, and no other has the one lock, so the cache's lock isn't needed.
 */
bool thread_cache_adopt(struct block *block, struct reuse_condition reuse)
{
    struct thread_cache *cache = own_cache;
    struct pool *pool = block->pool;
    struct bin *bin = cache ? bin_for(cache, pool->policy.kind, block->requested) : NULL;
    if (!bin || !wants(cache, bin, block) || !is_safe_to_cache(block))
        return false;
    struct entry **listed =
        address_map_add(&cache->by_address, block->address, sizeof(struct entry *));
    if (!listed)
        return false;

    if (cache->entry_count == 0) {
        cache->context = pool->context;
        cache->context_key =
            driver_key_of((struct current){pool->context->handle, pool->context->id});
        cache->launches = launches_so_far();
        DL_APPEND(caches.list, cache);
        caches.count++;
    }
    struct entry *entry = *listed = &cache->entries[cache->entry_count++];
    *entry = (struct entry){.block = block, .address = block->address, .bin = bin};
    bin->entry_count++;
    cache->bytes += block->size;
    cache->tallies[bin->kind].account = pool->account;
    put_in_bin(cache, entry, reuse.fence);
    block_move(block, BLOCK_CACHED);
    return true;
}

/* ---- The fast path, with the cache's lock alone ---- */

/* Drops the cache's lock for a wait or a poll, and returns the context for that. */
static struct context *unlock_cache_for_driver(struct thread_cache *cache)
{
    struct context *context = cache->context;
    cache->in_driver = true;
    contexts_begin_unlisted_entry();
    spin_lock_release(&cache->lock);
    return context;
}

/* Returns false if the cache was flushed meanwhile. */
static bool lock_cache_after_driver(struct thread_cache *cache, struct context *context)
{
    spin_lock_take(&cache->lock);
    if (cache->in_driver) {
        cache->in_driver = false;
        contexts_end_unlisted_entry();
        return true;
    }
    spin_lock_release(&cache->lock);
    captures_lock_and_allow();
    context_leave(context);
    lock_release();
    spin_lock_take(&cache->lock);
    return false;
}

/* With deferred frees, a cache asks for another block after this many polls. Each block saves less
 * than the one before, which shows where it is dear: a miss holds up the polls of every thread, and
 * pinning is slow. The figures are tuned on the benchmark's rows of threads and pinned pairs. */
static size_t polls_for_another_block(const struct bin *bin)
{
    size_t pinning = kind_location(bin->kind) == LOCATION_HOST ? bin->size / (32 * KIB) : 0;
    return 4 + bin->entry_count * (caches.count / 16 + smaller(pinning, 128));
}

/* Polls for the bin's newest block. Returns false if the cache was flushed meanwhile. */
static bool poll_unlocking_cache(struct thread_cache *cache, const struct bin *bin)
{
    if (++cache->polls >= polls_for_another_block(bin)) {
        cache->polls = 0;
        cache->polls_often = true;
    }
    uint64_t fence = bin->last->fence;
    struct context *context = unlock_cache_for_driver(cache);
    fences_set_poller(&context->fences, cache);
    fences_poll(&context->fences, context->handle, fence);
    return lock_cache_after_driver(cache, context);
}

/* Has the heap count `size` more bytes as live. Returns false if the cache was flushed meanwhile.
 */
static bool get_credit_unlocking_cache(struct thread_cache *cache, struct tally *tally, size_t size)
{
    spin_lock_release(&cache->lock);
    lock_take();
    bool granted = cache->entry_count > 0;
    if (granted) {
        struct stats *stats = &tally->account->stats;
        stats_set_live_bytes(stats, stats->live_bytes + size);
        thread_caches_update_peak(tally->account);
        tally->credit += size;
    }
    spin_lock_take(&cache->lock);
    lock_release();
    return granted;
}

static enum cache_result take_from_bin_unlocking_cache(struct thread_cache *cache, struct bin *bin,
                                                       uintptr_t *address)
{
    struct entry *entry = bin->first;
    struct tally *tally = &cache->tallies[bin->kind];
    const struct fences *fences = &cache->context->fences;
    if (cache->polls_often) {
        cache->polls_often = false;
        if (has_room(cache, tally->account, entry->block->size))
            return CACHE_POLLS_OFTEN;
    }
    if (entry->fence != 0 && !fences_have_passed(fences, entry->fence) &&
        !(poll_unlocking_cache(cache, bin) && fences_have_passed(fences, entry->fence)))
        return CACHE_DECLINED;
    if (tally->credit < bin->size && !get_credit_unlocking_cache(cache, tally, bin->size))
        return CACHE_DECLINED;

    bin->first = entry->next;
    entry->is_free = false;
    cache->last_taken = entry;
    tally->credit -= bin->size;
    tally->hits++;
    tally->cumulative_bytes += bin->size;
    *address = entry->address;
    return CACHE_SERVED;
}

enum cache_result thread_cache_allocate(enum kind kind, unsigned flags, size_t size,
                                        uintptr_t *address)
{
    struct thread_cache *cache = own_cache;
    struct bin *bin = cache ? bin_for(cache, kind, size) : NULL;
    if (!bin || !bin->repeated || !bin_is_for(bin, kind, flags, size))
        return CACHE_DECLINED;

    /* It is 0 wherever the driver would refuse the allocation, as after a kernel's fault. */
    uint64_t key = driver_current_key();
    spin_lock_take(&cache->lock);
    bool has_block =
        bin->first && (key == cache->context_key || !RULE(the_cache_checks_the_context));
    enum cache_result result =
        has_block ? take_from_bin_unlocking_cache(cache, bin, address) : CACHE_DECLINED;
    spin_lock_release(&cache->lock);
    return result;
}

static enum cache_result free_after_wait_unlocking_cache(struct thread_cache *cache,
                                                         struct entry *entry)
{
    struct context *context = unlock_cache_for_driver(cache);
    /* A lone thread has no one to share a synchronization with, and saves the atomic operations. */
    CUresult result = caches.count > 1            ? fences_sync(&context->fences, context->handle)
                      : RULE(a_cached_free_waits) ? driver_wait(context->handle)
                                                  : CUDA_SUCCESS;
    bool still_cached = lock_cache_after_driver(cache, context);
    if (result != CUDA_SUCCESS)
        return CACHE_DECLINED;
    if (!still_cached)
        return CACHE_WAITED;
    put_in_bin(cache, entry, 0);
    return CACHE_SERVED;
}

static enum cache_result free_deferred_unlocking_cache(struct thread_cache *cache,
                                                       struct entry *entry)
{
    struct bin *bin = entry->bin;
    uint64_t fence = reuse_after_work_so_far(cache->context).fence;
    bin->frees_to_fence = bin->first && bin->last->fence == fence ? bin->frees_to_fence + 1 : 1;
    put_in_bin(cache, entry, RULE(cached_blocks_wait) ? fence : 0);

    /* If the threads polled only once they had no safe block left, they would all wait for the same
     * poll. So one thread polls ahead of need: with N threads, once 1/N of its bin has been freed
     * since the last fence. That is the thread that polled last, since the driver's data is then in
     * its processor's cache. */
    unsigned threads = caches.count;
    if (threads > 1 && threads * bin->frees_to_fence > bin->entry_count &&
        cache->context->fences.poller == cache)
        poll_unlocking_cache(cache, bin);
    return CACHE_SERVED;
}

static bool may_free(const struct thread_cache *cache, const struct entry *entry, enum kind kind)
{
    enum kind cached = entry->bin->kind;
    /* After a launch, the heap has to time an event, or to see whether managed pages have moved. */
    bool minds_launches = defers_frees() || kind_location(cached) == LOCATION_EITHER;
    return !entry->is_free && kinds_share_a_free(cached, kind) &&
           !(minds_launches && launches_so_far() != cache->launches);
}

enum cache_result thread_cache_free(enum kind kind, uintptr_t address)
{
    struct thread_cache *cache = own_cache;
    if (!cache)
        return CACHE_DECLINED;
    spin_lock_take(&cache->lock);
    struct entry **listed = cache->last_taken && cache->last_taken->address == address
                                ? &cache->last_taken
                                : address_map_find(&cache->by_address, address);
    enum cache_result result = CACHE_DECLINED;
    if (listed && may_free(cache, *listed, kind))
        result = defers_frees() ? free_deferred_unlocking_cache(cache, *listed)
                                : free_after_wait_unlocking_cache(cache, *listed);
    spin_lock_release(&cache->lock);
    return result;
}
