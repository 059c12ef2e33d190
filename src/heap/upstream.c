#include "heap/upstream.h"

#include "driver/memory.h"
#include "driver/registered.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/journal.h"
#include "heap/launches.h"
#include "heap/reclaim.h"
#include "heap/slabs.h"
#include "os/host_memory.h"
#include "os/message.h"
#include "trace/nvtx.h"

struct order {
    struct pool *pool;
    enum role role;
    size_t requested;
};

/* Clears `registered` if the memory is the driver's own after all. May unlock. */
static CUresult ask_driver(const struct pool *pool, size_t size, bool *registered,
                           uintptr_t *address)
{
    uint64_t began = heap_unlock_for_driver();
    nvtx_begin("miss: %s, %zu bytes", kind_name(pool->kind), size);
    CUresult result =
        *registered ? driver_register(pool->flags, size, address) : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
        *registered = false;
        result = pool->upstream ? pool->upstream->allocate(pool->upstream->self, size, address)
                                : driver_allocate(pool->kind, pool->flags, size, address);
    }
    nvtx_end();
    heap_lock_after_driver(pool->account, began);
    return result;
}

static CUresult reserve(struct order order, size_t size, struct block **block)
{
    struct pool *pool = order.pool;
    struct account *account = pool->account;
    /* Booked ahead, or two threads could each take the last of the limit or the slack. */
    size_t charge = budget_charge(account, size, order.requested);
    account->rounding += charge;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    uintptr_t address = 0;
    /* To touch more than the host has would end the process, where the driver may just refuse. */
    bool registered = heap.options->pin == PIN_REGISTER && order.role == SLAB &&
                      pool->kind == KIND_PINNED && !pool->upstream &&
                      account->shortage <= account->headroom;
    own_attempt.at_limit = !reclaim_room(account, size);
    if (!own_attempt.at_limit) {
        account->arriving_bytes += size;
        result = ask_driver(pool, size, &registered, &address);
        account->arriving_bytes -= size;
    }
    account->rounding -= charge;
    if (result != CUDA_SUCCESS)
        return result;

    *block = blocks_create(pool, order.role, address, size, order.requested);
    if (*block) {
        (*block)->registered = registered;
        return CUDA_SUCCESS;
    }
    heap_unlock();
    reclaim_memory(pool, registered, address, size);
    heap_lock();
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* Giving blocks back waits for the GPU, so it comes last. */
static CUresult reserve_or_squeeze(struct order order, size_t rounded, struct block **block)
{
    struct pool *pool = order.pool;
    CUresult result = reserve(order, rounded, block);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && rounded > order.requested)
        result = reserve(order, order.requested, block);
    if (result != CUDA_ERROR_OUT_OF_MEMORY || !budget_has_room(pool->account, order.requested))
        return result;

    struct device *device = pool->kind == KIND_DEVICE ? pool->context->device : NULL;
    if (!pool->upstream)
        journal_flush(FLUSH_OUT_OF_MEMORY, device);
    reclaim_account(pool->account);
    if (pool->upstream)
        return reserve(order, order.requested, block);
    reclaim_squeeze(device);
    result = reserve(order, order.requested, block);
    reclaim_unsqueeze();
    return result;
}

void upstream_measure_host(struct account *account, size_t wanted)
{
    heap_unlock();
    size_t available = heap.replayed_time ? excess(account->memory, account->stats.reserved_bytes)
                                          : host_memory_read().available;
    heap_lock();
    account->shortage = excess(account->headroom + wanted, available);
}

/* Pinning past a cgroup's limit gets no error to recover from, so the last quarter of the headroom
 * counts as out of memory. */
static void make_room_on_host(struct account *account, size_t size)
{
    size_t bearable = account->headroom - account->headroom / 4;
    struct scope pinned = {.account = account};
    upstream_measure_host(account, size);
    for (struct block *idle; account->shortage > bearable && (idle = reclaim_find(pinned));)
        reclaim_block(idle);
}

static size_t initial_size(const struct account *account)
{
    size_t wanted = smaller(account->initial_size, POOL_SIZE_LIMIT - DRIVER_GRAIN);
    return smaller(slabs_piece_size(wanted), account->limit / DRIVER_GRAIN * DRIVER_GRAIN);
}

CUresult upstream_reserve_initial(struct pool *pool)
{
    struct account *account = pool->account;
    account->initial_tried = true;
    size_t size = initial_size(account);
    if (size == 0)
        return CUDA_SUCCESS;
    if (pool->kind == KIND_PINNED && !pool->upstream)
        upstream_measure_host(account, size);
    struct block *slab;
    CUresult result = size < account->memory
                          ? reserve((struct order){pool, SLAB, size}, size, &slab)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        slabs_keep(slab);
    return result;
}

static struct block *take_from_new_initial(struct pool *pool, size_t requested)
{
    bool pinned = pool->kind == KIND_PINNED;
    if (upstream_reserve_initial(pool) != CUDA_SUCCESS && !pool->is_private)
        message("can't %s the %zu bytes of CUPOOL_%s_INITIAL; going on without them",
                pinned ? "pin" : "reserve", initial_size(pool->account),
                pinned ? "PINNED" : "DEVICE");
    return slabs_take(pool, requested);
}

static CUresult allocate_piece(struct pool *pool, size_t requested, struct block **piece)
{
    struct account *account = pool->account;
    struct order order = {pool, SLAB, slabs_piece_size(requested)};
    if (!pool->upstream)
        make_room_on_host(account, budget_round(account, order.requested));
    size_t rounded =
        account->shortage > 0 ? order.requested : budget_round(account, order.requested);
    struct block *slab;
    CUresult result = reserve_or_squeeze(order, rounded, &slab);
    if (result != CUDA_SUCCESS)
        return result;
    *piece = slabs_open(slab, requested);
    return *piece ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Eviction is for the next free, which waits anyway. But if the GPU is idle it costs no wait now,
 * and then reserved bytes don't pass their limit even for a moment. Returns false if the
 * GPU was busy. */
static bool evict_ahead(struct pool *pool, size_t requested, size_t size)
{
    struct account *account = pool->account;
    if (!budget_would_overshoot(account, requested, size))
        return true;
    if (!launches_hold_if_idle_now(pool))
        return false;
    struct scope scope = {.context = pool->context, .account = account};
    struct block *idle;
    while (budget_would_overshoot(account, requested, size) && (idle = reclaim_choose(scope)))
        reclaim_block(idle);
    launches_resume();
    return true;
}

static CUresult allocate_whole(struct pool *pool, size_t requested, bool pooled,
                               struct block **block)
{
    size_t rounded = pooled ? budget_round(pool->account, requested) : requested;
    /* Without the hooks, nothing could hold launches back or see a capture. */
    bool crowded = pooled && !pool->is_private && !evict_ahead(pool, requested, rounded);
    CUresult result = reserve_or_squeeze((struct order){pool, WHOLE, requested}, rounded, block);
    if (result == CUDA_SUCCESS) {
        (*block)->single_use = !pooled;
        (*block)->crowded = crowded;
    }
    return result;
}

CUresult upstream_allocate(struct pool *pool, size_t requested, bool pooled, struct block **block)
{
    if (!pooled)
        return allocate_whole(pool, requested, false, block);
    *block = pool->account->initial_tried ? NULL : take_from_new_initial(pool, requested);
    if (*block)
        return CUDA_SUCCESS;
    CUresult result = pool->kind == KIND_PINNED ? allocate_piece(pool, requested, block)
                                                : allocate_whole(pool, requested, true, block);
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    /* The flush may have made room in a slab that it couldn't give back. */
    *block = slabs_take(pool, requested);
    return *block ? CUDA_SUCCESS : result;
}

void upstream_measure_headroom(const struct context *context, struct account *account)
{
    heap_unlock();
    size_t free_bytes = driver_free_memory(context->handle);
    heap_lock();
    account->shortage = excess(account->headroom, free_bytes);
    account->measure_above = account->held_footprint + excess(free_bytes, account->headroom) / 2;
    account->measured_at = heap_now();
}

void upstream_watch_headroom(const struct pool *pool)
{
    struct account *account = pool->account;
    if (account->held_footprint > account->measure_above ||
        heap_now() - account->measured_at > 10 * MILLISECOND)
        upstream_measure_headroom(pool->context, account);
}
