#include "heap/async_pool.h"

#include "driver/async_pool.h"
#include "heap/budget.h"
#include "heap/journal.h"
#include "heap/reclaim.h"
#include "os/units.h"

#define NO_TRIM SIZE_MAX

/* A setting that the program has made. It may come before cupool knows whose pool that is. */
struct claim {
    struct claim *next;
    CUmemoryPool pool;
    CUmemPool_attribute attribute;
};

/* Needs the lock on the settings. */
static bool is_claimed(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    const struct claim *claim;
    LL_FOREACH (heap.claims, claim)
        if (claim->pool == pool && claim->attribute == attribute)
            return true;
    return false;
}

CUresult heap_set_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value,
                                 pool_attribute_call *real)
{
    pthread_mutex_lock(&heap.settings_lock);
    CUresult result = real(pool, attribute, value);
    struct claim *claim =
        result == CUDA_SUCCESS && !is_claimed(pool, attribute) ? malloc(sizeof *claim) : NULL;
    if (claim) {
        *claim = (struct claim){.pool = pool, .attribute = attribute};
        LL_PREPEND(heap.claims, claim);
    }
    pthread_mutex_unlock(&heap.settings_lock);
    return result;
}

CUresult heap_get_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value,
                                 pool_attribute_call *real)
{
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return real(pool, attribute, value);
    /* Every pool starts with 0, so that is what the program expects until it sets another. */
    pthread_mutex_lock(&heap.settings_lock);
    CUresult result = real(pool, attribute, value);
    if (result == CUDA_SUCCESS && heap.pooled_async && !is_claimed(pool, attribute))
        *(cuuint64_t *)value = 0;
    pthread_mutex_unlock(&heap.settings_lock);
    return result;
}

static void set_reuse(CUmemoryPool pool)
{
    static const CUmemPool_attribute policies[REUSE_COUNT] = {
        [REUSE_EVENTS] = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES,
        [REUSE_OPPORTUNISTIC] = CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC,
        [REUSE_INTERNAL] = CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES};
    unsigned allowed = heap.options->async_reuse;
    for (enum reuse reuse = 0; allowed != DRIVERS_REUSE && reuse < REUSE_COUNT; reuse++)
        if (!is_claimed(pool, policies[reuse]))
            driver_set_reuse(pool, policies[reuse], allowed >> reuse & 1);
}

/* The driver's threshold counts live bytes too, so a cache limit leaves less idle than it allows.
 */
static size_t threshold_for(const struct account *account)
{
    size_t by_hand = amount_of(heap.options->release_threshold, account->memory);
    if (account->shortage > 0)
        return 0;
    if (by_hand != AUTOMATIC)
        return by_hand;
    return account->cache_limit != AUTOMATIC ? account->cache_limit
                                             : budget_automatic_limit(account);
}

/* Sets the threshold, trims the pool, and reads what it holds. May unlock. */
static void adjust(struct device *device, size_t bytes_to_keep)
{
    struct account *account = &device->accounts[KIND_ASYNC];
    size_t threshold = threshold_for(account);
    bool pooled = is_pooled(KIND_ASYNC);
    heap_unlock();

    pthread_mutex_lock(&heap.settings_lock);
    if (!device->async.pool) {
        device->async.pool = driver_default_pool(device->ordinal);
        heap.pooled_async |= pooled;
        if (pooled && device->async.pool)
            set_reuse(device->async.pool);
    }
    CUmemoryPool pool = device->async.pool;
    bool ours = pool && pooled && !is_claimed(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    if (ours)
        driver_set_threshold(pool, threshold);
    pthread_mutex_unlock(&heap.settings_lock);

    if (ours && bytes_to_keep != NO_TRIM)
        driver_trim_pool(pool, bytes_to_keep);
    struct async_usage usage = pool ? driver_pool_usage(pool) : (struct async_usage){0};

    heap_lock();
    account->idle_bytes = ours ? excess(usage.reserved, usage.used) : 0;
    size_t before = account->stats.reserved_bytes;
    own_attempt.reclaimed_bytes += excess(before, usage.reserved);
    account->stats.reserved_bytes = usage.reserved;
    if (usage.reserved != before)
        journal_reserved(account, NULL);
    account->stats.peak_reserved_bytes =
        larger(account->stats.peak_reserved_bytes, usage.peak_reserved);
}

static bool is_in_use(const struct device *device)
{
    return device->accounts[KIND_ASYNC].stats.allocations > 0;
}

void async_pool_note(struct device *device, CUmemoryPool from)
{
    struct async_pool *async = &device->async;
    if (from && from != async->pool)
        return;
    async->used = true;
    async->period_peak = larger(async->period_peak, device->accounts[KIND_ASYNC].stats.live_bytes);
}

void async_pool_grown(struct device *device)
{
    adjust(device, NO_TRIM);
}

/* The driver doesn't tell how long memory has been idle. So the pool keeps what was live at once in
 * the last period of decay, and nothing if it has served no allocation in that time. */
static size_t bytes_in_recent_use(struct device *device)
{
    struct async_pool *async = &device->async;
    const struct stats *stats = &device->accounts[KIND_ASYNC].stats;
    uint64_t now = read_clock(CLOCK_MONOTONIC_COARSE);
    async->last_use = async->used ? now : async->last_use;
    async->used = false;
    if (now - async->last_use >= heap.options->decay)
        return 0;
    if (now - async->period_began < heap.options->decay)
        return NO_TRIM;
    size_t peak = async->period_peak;
    async->period_began = now;
    async->period_peak = stats->live_bytes;
    return peak;
}

void async_pool_tend(struct device *device)
{
    if (!is_in_use(device) || heap.exiting)
        return;
    size_t recent = bytes_in_recent_use(device);
    adjust(device, device->accounts[KIND_ASYNC].shortage > 0 ? 0 : recent);
}

void async_pool_flush(struct device *device)
{
    struct device *each;
    LL_FOREACH (heap.devices, each)
        if ((!device || each == device) && is_in_use(each))
            adjust(each, 0);
}
