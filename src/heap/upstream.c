#include "heap/upstream.h"

#include "driver/memory.h"
#include "driver/registered.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/launches.h"
#include "heap/reclaim.h"
#include "heap/slabs.h"
#include "os/host_memory.h"
#include "os/message.h"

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
    CUresult result =
        *registered ? driver_register(pool->flags, size, address) : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
        *registered = false;
        result = driver_allocate(pool->kind, pool->flags, size, address);
    }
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
                      account->shortage <= account->headroom;
    if (reclaim_room(account, size)) {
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

    if (pool->kind == KIND_PINNED)
        slabs_give_up_kept();
    reclaim_squeeze(pool->kind == KIND_DEVICE ? pool->context->device : NULL);
    result = reserve(order, order.requested, block);
    reclaim_unsqueeze();
    return result;
}

void upstream_measure_host(size_t wanted)
{
    heap_unlock();
    size_t available = host_memory_read().available;
    heap_lock();
    heap.pinned.shortage = excess(heap.pinned.headroom + wanted, available);
}

/* Pinning past a cgroup's limit gets no error to recover from, so the last quarter of the headroom
 * counts as out of memory. */
static void make_room_on_host(size_t size)
{
    size_t bearable = heap.pinned.headroom - heap.pinned.headroom / 4;
    struct scope pinned = {.account = &heap.pinned};
    upstream_measure_host(size);
    for (struct block *idle; heap.pinned.shortage > bearable && (idle = reclaim_find(pinned));)
        reclaim_block(idle);
}

static void reserve_initial_slab(struct pool *pool)
{
    heap.initial_tried = true;
    size_t wanted = amount_of(heap.options->pinned_initial, heap.pinned.memory);
    size_t size =
        smaller(slabs_piece_size(wanted), heap.pinned.limit / DRIVER_GRAIN * DRIVER_GRAIN);
    if (size == 0)
        return;
    upstream_measure_host(size);
    struct block *slab;
    if (size < heap.pinned.memory &&
        reserve((struct order){pool, SLAB, size}, size, &slab) == CUDA_SUCCESS)
        slabs_keep(slab);
    else
        message("can't pin the %zu bytes of CUPOOL_PINNED_INITIAL; going on without them", size);
}

static CUresult allocate_piece(struct pool *pool, size_t requested, struct block **piece)
{
    if (!heap.initial_tried) {
        reserve_initial_slab(pool);
        *piece = slabs_take(pool, requested);
        if (*piece)
            return CUDA_SUCCESS;
    }

    struct order order = {pool, SLAB, slabs_piece_size(requested)};
    make_room_on_host(budget_round(pool->account, order.requested));
    size_t rounded =
        heap.pinned.shortage > 0 ? order.requested : budget_round(pool->account, order.requested);
    struct block *slab;
    CUresult result = reserve_or_squeeze(order, rounded, &slab);
    if (result != CUDA_SUCCESS)
        return result;
    *piece = slabs_open(slab, requested);
    return *piece ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Eviction is for the next free, which waits anyway. But if the GPU is idle it costs no wait now,
 * and then reserved bytes don't pass their limit even for a moment. */
static void evict_ahead(struct pool *pool, size_t requested, size_t size)
{
    struct account *account = pool->account;
    if (!budget_would_overshoot(account, requested, size) || !launches_hold_if_idle_now(pool))
        return;
    struct scope scope = {.context = pool->context, .account = account};
    struct block *idle;
    while (budget_would_overshoot(account, requested, size) && (idle = reclaim_choose(scope)))
        reclaim_block(idle);
    launches_resume();
}

CUresult upstream_allocate(struct pool *pool, size_t requested, bool pooled, struct block **block)
{
    if (pooled && pool->kind == KIND_PINNED)
        return allocate_piece(pool, requested, block);

    size_t rounded = pooled ? budget_round(pool->account, requested) : requested;
    if (pooled)
        evict_ahead(pool, requested, rounded);
    CUresult result = reserve_or_squeeze((struct order){pool, WHOLE, requested}, rounded, block);
    if (result == CUDA_SUCCESS)
        (*block)->single_use = !pooled;
    return result;
}

void upstream_measure_headroom(struct context *context)
{
    heap_unlock();
    size_t free_bytes = driver_free_memory(context->handle);
    heap_lock();
    struct account *account = &context->device->accounts[KIND_DEVICE];
    account->shortage = excess(account->headroom, free_bytes);
    account->measure_above = account->held_footprint + excess(free_bytes, account->headroom) / 2;
    account->measured_at = read_clock(CLOCK_MONOTONIC_COARSE);
}

void upstream_watch_headroom(struct context *context)
{
    const struct account *account = &context->device->accounts[KIND_DEVICE];
    if (account->held_footprint > account->measure_above ||
        read_clock(CLOCK_MONOTONIC_COARSE) - account->measured_at > 10 * MILLISECOND)
        upstream_measure_headroom(context);
}
