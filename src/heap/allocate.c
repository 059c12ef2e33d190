/* Allocation: a hit if there is one, else the driver. A hit never waits, but for a fill or a check.
 */
#include "heap/allocate.h"

#include "driver/memory.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "heap/check.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/managed.h"
#include "heap/reclaim.h"
#include "heap/shortcut.h"
#include "heap/slabs.h"
#include "heap/streams.h"
#include "heap/upstream.h"
#include "heap/waiting.h"
#include "os/message.h"

bool heap_serves(enum kind kind, unsigned flags, size_t size)
{
    const unsigned pinned_flags =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    if (size == 0 || size >= POOL_SIZE_LIMIT - heap.guard_size)
        return false;
    if (kind == KIND_MANAGED)
        return flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
    return (flags & ~pinned_flags) == 0;
}

static enum bypass bypass_reason(const struct pool *pool)
{
    if (!is_pooled(pool->kind))
        return BYPASS_DISABLED;
    if (pool->context->green)
        return BYPASS_CONTEXT;
    return captures_active() ? BYPASS_CAPTURE : BYPASS_NONE;
}

/* May unlock. */
static uintptr_t hand_out(struct block *block, enum outcome outcome)
{
    struct account *account = block->pool->account;
    managed_hand_out(block);
    lanes_make_room(account, size_asked(block));
    stats_count_allocation(&account->stats, size_asked(block));
    journal_allocation(subject_of(block), outcome);
    check_allocation(block);
    return block->address;
}

static enum outcome outcome_of_miss(const struct block *block, enum bypass reason)
{
    /* A replay may try pooling, so the reasons that no setting changes come first. */
    if (reason != BYPASS_NONE && block->pool->context->green)
        return OUTCOME_CONTEXT;
    if (reason == BYPASS_CAPTURE || (reason == BYPASS_DISABLED && captures_active()))
        return OUTCOME_CAPTURE;
    if (reason == BYPASS_DISABLED)
        return OUTCOME_DISABLED;
    return block->crowded ? OUTCOME_MISS_WHILE_BUSY : OUTCOME_MISS;
}

static CUresult miss(struct pool *pool, size_t size, enum bypass reason, uintptr_t *address)
{
    struct account *account = pool->account;
    struct block *block;
    own_attempt = (struct attempt){0};
    account->stats.bypassed[reason]++;
    CUresult result = upstream_allocate(pool, size, reason == BYPASS_NONE, &block);
    if (result != CUDA_SUCCESS) {
        account->stats.failures++;
        return result;
    }
    *address = hand_out(block, outcome_of_miss(block, reason));
    if (reason == BYPASS_NONE && pool->kind == KIND_DEVICE && !pool->upstream)
        upstream_watch_headroom(pool);
    return CUDA_SUCCESS;
}

static struct block *take_idle(struct pool *pool, size_t size)
{
    if (pool->kind == KIND_PINNED)
        return slabs_take(pool, size);
    struct block *piece = pool->slabs ? slabs_take(pool, size) : NULL;
    return piece ? piece : blocks_take_idle(pool, size, budget_largest_hit(size));
}

/* At the limit, a miss would wait for the GPU too, and then give up a block or slab that could
 * serve. May unlock. */
static struct block *take_at_limit(struct pool *pool, size_t size)
{
    bool may_help = pool->waiting && !budget_has_room(pool->account, size);
    return may_help && waiting_drain(pool->context) ? take_idle(pool, size) : NULL;
}

/* May unlock. */
static struct block *find_hit(struct pool *pool, size_t size, bool hungry)
{
    struct block *block = take_idle(pool, size);
    bool spare_lanes = hungry && budget_has_plenty(pool->account, size);
    if (!block && pool->account->lent_bytes > 0 && !spare_lanes) {
        lanes_recall();
        block = take_idle(pool, size);
    }
    if (!block && pool->waiting && !waiting_should_grow(pool, size)) {
        waiting_poll(pool);
        block = take_idle(pool, size);
    }
    return block ? block : take_at_limit(pool, size);
}

static CUresult hit_or_miss(struct pool *pool, struct block *block, size_t size, uintptr_t *address)
{
    if (!block)
        return miss(pool, size, BYPASS_NONE, address);
    pool->account->stats.hits++;
    *address = hand_out(block, OUTCOME_HIT);
    return CUDA_SUCCESS;
}

static CUresult allocate_in(struct pool *pool, size_t size, bool hungry, uintptr_t *address)
{
    enum bypass reason = bypass_reason(pool);
    if (reason != BYPASS_NONE)
        return miss(pool, size, reason, address);

    struct block *block = find_hit(pool, size, hungry);
    lanes_note(pool, size);
    return hit_or_miss(pool, block, size, address);
}

static void fill(struct pool *pool, uintptr_t address, size_t size)
{
    unsigned char byte = heap.options->fill == FILL_ZERO ? 0 : 0xff;
    struct context *context = pool->context;
    heap_unlock();
    if (pool->kind == KIND_PINNED) {
        memset((void *)address, byte, size);
    } else {
        CUresult result = driver_fill(context->handle, &context->fill_stream, address, byte, size);
        if (result != CUDA_SUCCESS)
            message("CUPOOL_FILL left a block of %zu bytes unfilled: CUDA error %d", size, result);
    }
    heap_lock();
}

CUresult allocate_private(struct pool *pool, size_t size, const struct stream *stream,
                          uintptr_t *address)
{
    bool fills = heap.options->fill != FILL_NONE;
    /* Only the GPU's accesses are ordered by the stream, and a fill doesn't run on it. */
    bool in_order = stream && pool->kind == KIND_DEVICE && !fills;
    struct block *block = in_order ? streams_take(pool, stream->id, size) : NULL;
    block = block ? block : take_idle(pool, size);
    if (!block && pool->waiting) {
        streams_poll(pool);
        block = take_idle(pool, size);
    }
    CUresult result = hit_or_miss(pool, block ? block : take_at_limit(pool, size), size, address);
    if (result == CUDA_SUCCESS && fills)
        fill(pool, *address, size);
    return result;
}

CUresult heap_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address)
{
    enum shortcut shortcut = shortcut_allocate(kind, flags, size, address);
    if (shortcut == SHORTCUT_TAKEN)
        return CUDA_SUCCESS;

    *address = 0;
    struct current current;
    if (driver_current(&current) == CUDA_SUCCESS) {
        heap_lock();
        struct pool *pool = contexts_pool(&current, kind, flags);
        if (pool) {
            contexts_enter(pool->context);
            CUresult result =
                allocate_in(pool, size + heap.guard_size, shortcut == SHORTCUT_HUNGRY, address);
            if (result == CUDA_SUCCESS && heap.options->fill != FILL_NONE)
                fill(pool, *address, size);
            contexts_leave(pool->context);
            heap_unlock();
            return result;
        }
        heap_unlock();
    }
    return heap_count_bypass(kind, BYPASS_CONTEXT, driver_allocate(kind, flags, size, address));
}

CUresult heap_count_bypass(enum kind kind, enum bypass reason, CUresult result)
{
    heap_lock();
    struct account *account = contexts_current_account(kind);
    if (account) {
        account->stats.bypassed[reason]++;
        account->stats.failures += result != CUDA_SUCCESS;
    }
    heap_unlock();
    return result;
}
