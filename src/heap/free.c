/* Free: waits as the driver's does, then keeps the block. When in doubt, the driver decides. */
#include "driver/memory.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/janitor.h"
#include "heap/reclaim.h"
#include "heap/slabs.h"

/* One of the program's calls to free: cuMemFree, cuMemFreeHost or, with `async`, cuMemFreeAsync. */
struct request {
    enum kind kind;
    async_free *async;
    CUstream stream;
};

static CUresult pass_on(struct request request, uintptr_t address)
{
    return request.async ? request.async(address, request.stream)
                         : driver_free(request.kind, address);
}

static bool wait_for_user(struct context *user, void *pool)
{
    if (!captures_unlock_to_wait())
        return false;
    CUresult result = driver_wait(user->handle);
    captures_lock_after_wait();
    /* Another context that has failed runs nothing more, and its error is not this free's. */
    return result == CUDA_SUCCESS || user != ((struct pool *)pool)->context;
}

/* Returns false if only a real free can tell what should happen. May unlock. */
static bool wait_for_gpu(const struct block *block)
{
    return contexts_visit_users(block->pool, wait_for_user);
}

/* May unlock. */
static CUresult free_for_real(struct block *block, struct request request)
{
    struct account *account = block->pool->account;
    blocks_unlist(block);
    uint64_t began = heap_unlock_for_driver();
    CUresult result = pass_on(request, block->address);
    heap_lock_after_driver(account, began);

    if (result != CUDA_SUCCESS && blocks_list(block)) {
        block->state = LIVE;
        return result;
    }
    account->shortage = excess(account->shortage, size_of(block));
    stats_count_free(&account->stats, block->requested);
    blocks_delete(block);
    return result;
}

static bool worth_keeping(const struct block *block)
{
    return !block->single_use && heap.squeezing == 0 && budget_allows_idle(block);
}

/* May unlock. */
static CUresult free_whole(struct block *block, struct request request)
{
    /* Asked twice, because the answer may change during the wait. */
    if (request.async || !worth_keeping(block) || !wait_for_gpu(block) || !worth_keeping(block))
        return free_for_real(block, request);
    stats_count_free(&block->pool->account->stats, block->requested);
    blocks_make_idle(block);
    return CUDA_SUCCESS;
}

/* May unlock. */
static CUresult free_piece(struct block *piece)
{
    if (!wait_for_gpu(piece)) {
        uint64_t began = heap_unlock_for_driver();
        CUresult result = driver_free_decoy(piece->pool->context->handle);
        heap_lock_after_driver(&heap.pinned, began);
        if (result != CUDA_SUCCESS) {
            piece->state = LIVE;
            return result;
        }
    }
    stats_count_free(&heap.pinned.stats, piece->requested);
    struct block *spent = slabs_put(piece);
    if (spent)
        reclaim_block(spent);
    return CUDA_SUCCESS;
}

/* The block that this call may free, or NULL. May unlock. */
static struct block *live_block_at(uintptr_t address, enum kind kind)
{
    struct block *block;
    while ((block = blocks_at(address)) && block->pool->context->closing)
        heap_wait();
    bool same_kind = block && (block->pool->kind == KIND_PINNED) == (kind == KIND_PINNED);
    return same_kind && block->state == LIVE ? block : NULL;
}

static CUresult free_address(uintptr_t address, struct request request)
{
    heap_lock();
    struct block *block = live_block_at(address, request.kind);
    if (!block) {
        /* The driver would accept an idle block or a slab, which to the program are not there. */
        uintptr_t shown = blocks_around(address) ? DRIVER_FOREIGN_ADDRESS : address;
        heap_unlock();
        return pass_on(request, shown);
    }

    struct pool *pool = block->pool;
    struct context *context = pool->context;
    contexts_enter(context);
    block->state = FREEING;
    CUresult result = block->role == PIECE ? free_piece(block) : free_whole(block, request);
    bool has_waited = result == CUDA_SUCCESS && !request.async;
    if (has_waited && (context->overdue || budget_has_surplus(pool->account) ||
                       budget_is_stranding(pool->account)))
        reclaim_after_wait(pool);
    bool needs_janitor = heap.janitor_state == JANITOR_NONE && heap.pooled_kinds != 0;
    contexts_leave(context);
    if (needs_janitor)
        janitor_start();
    heap_unlock();
    return result;
}

CUresult heap_free(enum kind kind, uintptr_t address)
{
    return free_address(address, (struct request){.kind = kind});
}

CUresult heap_free_async(uintptr_t address, CUstream stream, async_free *real)
{
    return free_address(address, (struct request){KIND_DEVICE, real, stream});
}
