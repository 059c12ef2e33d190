/* Free: waits as the driver's does, unless it is deferred, and keeps the block. When in doubt, the
 * driver decides. */
#include "heap/free.h"

#include "driver/memory.h"
#include "heap/async_blocks.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "heap/check.h"
#include "heap/contexts.h"
#include "heap/janitor.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/managed.h"
#include "heap/reclaim.h"
#include "heap/shortcut.h"
#include "heap/slabs.h"
#include "heap/waiting.h"

/* One of the program's calls to free: cuMemFree, cuMemFreeHost or, with `async`, cuMemFreeAsync. */
struct request {
    enum kind kind;
    async_free *async;
    CUstream stream;
    bool waited, deferred;
    enum manner manner;
};

static CUresult pass_on(const struct request *request, uintptr_t address)
{
    return request->async ? request->async(address, request->stream)
                          : driver_free(request->kind, address);
}

static bool wait_for_user(struct context *user, void *pool)
{
    if (!captures_unlock_to_wait())
        return false;
    CUresult result = fences_sync(&user->fences, user->handle);
    captures_lock_after_wait();
    /* Another context that has failed runs nothing more, and its error is not this free's. */
    return result == CUDA_SUCCESS || user != ((struct pool *)pool)->context;
}

/* Returns false if only a real free can tell what should happen. May unlock. */
static bool wait_for_gpu(const struct block *block, const struct request *request)
{
    return request->waited || request->deferred || contexts_visit_users(block->pool, wait_for_user);
}

/* May unlock. */
static CUresult free_for_real(struct block *block, const struct request *request)
{
    struct account *account = block->pool->account;
    struct pending_free pending;
    journal_freeing(&pending, subject_of(block), request->manner);
    index_unlist(block);
    uint64_t began = heap_unlock_for_driver();
    CUresult result = pass_on(request, block->address);
    heap_lock_after_driver(account, began);

    bool still_live = result != CUDA_SUCCESS && index_list(block);
    journal_freed(&pending, !still_live);
    if (still_live) {
        block->state = LIVE;
        return result;
    }
    account->shortage = excess(account->shortage, size_of(block));
    stats_count_free(&account->stats, size_asked(block));
    blocks_delete(block);
    return result;
}

static bool worth_keeping(const struct block *block)
{
    return !block->single_use && heap.squeezing == 0 && budget_allows_idle(block);
}

/* May unlock. */
static void keep(struct block *block, bool deferred)
{
    struct pool *pool = block->pool;
    uint64_t fence = deferred ? fences_next(&pool->context->fences) : 0;
    if (lanes_lend(block, fence))
        return;
    check_poison(block);
    stats_count_free(&pool->account->stats, size_asked(block));
    journal_free(subject_of(block), MANNER_PLAIN);
    if (deferred) {
        waiting_add(block, fence);
        waiting_after_free(pool, size_of(block));
        return;
    }
    struct block *spent = blocks_put(block);
    if (spent)
        reclaim_block(spent);
}

/* May unlock. */
static CUresult free_whole(struct block *block, struct request *request)
{
    bool moved = managed_take_back(block);
    if (!request->async && (moved || captures_active()))
        request->manner = MANNER_NOT_REUSABLE;
    /* Asked twice, because the answer may change during the wait. */
    if (request->async || !worth_keeping(block) || !wait_for_gpu(block, request) ||
        !worth_keeping(block))
        return free_for_real(block, request);
    keep(block, request->deferred);
    return CUDA_SUCCESS;
}

/* For a block that the driver can't be given: a piece, or an upstream's. May unlock. */
static CUresult free_piece(struct block *piece, const struct request *request)
{
    if (!wait_for_gpu(piece, request)) {
        uint64_t began = heap_unlock_for_driver();
        CUresult result = driver_free_decoy(piece->pool->context->handle);
        heap_lock_after_driver(piece->pool->account, began);
        if (result != CUDA_SUCCESS) {
            piece->state = LIVE;
            return result;
        }
    }
    keep(piece, request->deferred);
    return CUDA_SUCCESS;
}

/* A fence covers the stream's work with all the rest. Where the driver would refuse the free, it is
 * asked to refuse another. May unlock. */
static CUresult free_piece_async(struct block *piece, const struct request *request)
{
    heap_unlock();
    bool allowed = driver_current_key() != 0 && driver_capture_has_ended(request->stream);
    CUresult result = allowed ? CUDA_SUCCESS : pass_on(request, DRIVER_FOREIGN_ADDRESS);
    heap_lock();
    if (result != CUDA_SUCCESS) {
        piece->state = LIVE;
        return result;
    }
    if (!contexts_is_only_user(piece->pool))
        return free_piece(piece, request);
    stats_count_free(&piece->pool->account->stats, size_asked(piece));
    journal_free(subject_of(piece), MANNER_ON_STREAM);
    waiting_add(piece, fences_next(&piece->pool->context->fences));
    return CUDA_SUCCESS;
}

/* The block that this call may free, or NULL. May unlock. */
static struct block *live_block_at(uintptr_t address, enum kind kind)
{
    struct block *block;
    while ((block = index_at(&heap.index, address)) &&
           (block->state == LENT || block->pool->context->closing))
        if (block->state == LENT)
            lanes_recall();
        else
            heap_wait();
    bool same_kind = block && (block->pool->kind == KIND_PINNED) == (kind == KIND_PINNED);
    return same_kind && block->state == LIVE && !block->pool->is_private ? block : NULL;
}

static bool has_blocks_due(const struct pool *pool)
{
    return pool->context->overdue || budget_has_surplus(pool->account) ||
           budget_is_stranding(pool->account);
}

/* Releasing waits for the GPU, which undoes a deferred free. Waiting blocks may be in use again in
 * a moment, so they alone are a reason only if memory is short, or if they keep too many chunks
 * open. */
static bool worth_a_wait(const struct pool *pool)
{
    return pool->context->overdue || budget_is_pressed(pool->account) || reclaim_due(pool) ||
           (pool->waiting_in_chunks > 0 && budget_is_stranding(pool->account));
}

/* May unlock. */
static void release_what_is_due(struct pool *pool, bool deferred)
{
    lanes_recall();
    if (has_blocks_due(pool) && (!deferred || (worth_a_wait(pool) && waiting_drain(pool->context))))
        reclaim_after_wait(pool);
}

static bool may_defer(const struct block *block)
{
    return !captures_active() && heap.squeezing == 0 && contexts_is_only_user(block->pool) &&
           (block->role != PIECE || slabs_may_reuse(block));
}

static CUresult unlock_and_free_other(uintptr_t address, const struct request *request)
{
    struct async_block async = async_blocks_take(address);
    struct pending_free pending;
    pending.begun = false;
    if (async.size > 0)
        journal_freeing(&pending, (struct subject){async.account, NULL, address, async.size},
                        request->manner);
    /* The driver would accept an idle block or a slab, which to the program are not there. */
    uintptr_t shown = async.size == 0 && index_around(address) ? DRIVER_FOREIGN_ADDRESS : address;
    heap_unlock();
    CUresult result = pass_on(request, shown);
    if (result == CUDA_SUCCESS && !pending.begun)
        return result;

    heap_lock();
    journal_freed(&pending, result == CUDA_SUCCESS);
    if (async.size > 0 && result != CUDA_SUCCESS)
        async_blocks_put_back(address, async);
    else if (result == CUDA_ERROR_INVALID_VALUE)
        check_refused_free(address, request->kind);
    heap_unlock();
    return result;
}

/* May unlock. */
static CUresult free_block(struct block *block, struct request *request)
{
    struct pool *pool = block->pool;
    uintptr_t address = block->address;
    block->state = FREEING;
    request->deferred = request->deferred && may_defer(block);
    if (is_checked(pool)) {
        request->waited = !request->async && wait_for_gpu(block, request);
        /* Once the driver has shut down, pinned pages may be gone. */
        if (request->waited || !heap.exiting)
            check_guard(block);
    }
    CUresult result = block->role == WHOLE && !pool->upstream ? free_whole(block, request)
                      : request->async                        ? free_piece_async(block, request)
                                                              : free_piece(block, request);
    if (result != CUDA_SUCCESS)
        check_failed_free(pool, address);
    if (result == CUDA_SUCCESS && !request->async && has_blocks_due(pool))
        release_what_is_due(pool, request->deferred);
    return result;
}

CUresult free_private(struct block *block)
{
    return free_block(block, &(struct request){.kind = block->pool->kind});
}

static CUresult free_address(uintptr_t address, struct request *request)
{
    heap_lock();
    struct block *block = live_block_at(address, request->kind);
    if (!block)
        return unlock_and_free_other(address, request);

    struct context *context = block->pool->context;
    contexts_enter(context);
    CUresult result = free_block(block, request);
    contexts_leave(context);
    janitor_start();
    heap_unlock();
    return result;
}

CUresult heap_free(enum kind kind, uintptr_t address)
{
    enum shortcut shortcut = shortcut_free(kind, address);
    if (shortcut == SHORTCUT_TAKEN)
        return CUDA_SUCCESS;
    return free_address(address, &(struct request){.kind = kind,
                                                   .waited = shortcut == SHORTCUT_WAITED,
                                                   .deferred = heap.deferring &&
                                                               driver_may_free() == CUDA_SUCCESS});
}

CUresult heap_free_async(uintptr_t address, CUstream stream, async_free *real)
{
    return free_address(address, &(struct request){.kind = KIND_DEVICE,
                                                   .async = real,
                                                   .stream = stream,
                                                   .manner = MANNER_ON_STREAM});
}
