/* The program's view of its memory: blocks of the size that it asked for, and nothing else. */
#include "driver/events.h"
#include "driver/memory.h"
#include "heap/async_pool.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/launches.h"
#include "heap/reclaim.h"
#include "heap/slabs.h"
#include "heap/waiting.h"

/* The driver counts its buffer IDs up from 1, and will never get here. */
#define PIECE_ID_BASE ((uint64_t)1 << 62)

static struct block *live_block_around(struct block *held, uintptr_t address)
{
    if (held->state == IDLE)
        return NULL;
    struct block *block = held->role == WHOLE ? held : index_at(&heap.index, address);
    if (!block)
        block = slabs_piece_around(held, address);
    return block && !is_freed(block) && address - block->address < size_asked(block) ? block : NULL;
}

uintptr_t heap_look_up(uintptr_t address, enum intent intent, struct extent *extent)
{
    *extent = (struct extent){0};
    heap_lock();
    struct block *held = index_around(address);
    struct block *block = held ? live_block_around(held, address) : NULL;
    /* To alter a piece is to alter the others in its slab. */
    if (block && (block->state == LENT || intent == INTENT_ALTER)) {
        lanes_recall();
        block = live_block_around(held, address);
    }
    if (block) {
        *extent = (struct extent){
            block->address,       size_asked(block),
            size_of(block),       block->role == PIECE ? PIECE_ID_BASE + block->serial : 0,
            block->role == PIECE, block->address - held->address};
        /* An MPI library may ask at every send. */
        if (intent != INTENT_READ && !(block->intents & 1U << intent))
            journal_export(block, intent);
        block->intents |= (unsigned char)(1U << intent);
        if (block->role == WHOLE && intent != INTENT_READ)
            block->single_use = true;
        /* One export would retire a slab that may be most of the card. */
        if (block->role == PIECE && intent == INTENT_ALTER && block->pool->kind == KIND_PINNED)
            slabs_retire(held);
    }
    heap_unlock();
    return held && !block ? DRIVER_FOREIGN_ADDRESS : address;
}

bool heap_has_carved_upstream(uintptr_t address)
{
    heap_lock();
    bool found = false;
    const struct context *context;
    const struct pool *pool;
    LL_FOREACH (heap.contexts, context)
        LL_FOREACH (context->pools, pool)
            found = found || (pool->upstream && index_at(pool->index, address));
    heap_unlock();
    return found;
}

bool heap_has_registered(uintptr_t address)
{
    heap_lock();
    const struct block *held = index_around(address);
    bool registered = held && held->registered;
    heap_unlock();
    return registered;
}

static bool release_if_idle(struct context *context, void *account)
{
    waiting_poll_all(context);
    struct scope scope = {.context = context, .account = account};
    struct block *block = reclaim_choose(scope);
    if (!block || !launches_hold_if_idle(block->pool))
        return true;
    journal_flush(FLUSH_QUERY, context->device);
    while ((block = reclaim_choose(scope)))
        reclaim_block(block);
    launches_resume();
    return true;
}

/* Nothing tells how much of an idle managed block is on the card, or how much the stream-ordered
 * pool could give back. So neither can be added to the driver's answer, and both go back first. */
void heap_settle(void)
{
    heap_lock();
    struct device *device = contexts_current_device();
    lanes_recall();
    if (device && budget_spare_bytes(&device->accounts[KIND_MANAGED]) > 0 && driver_can_poll())
        contexts_visit(release_if_idle, &device->accounts[KIND_MANAGED]);
    /* A replay may pool what this run doesn't. */
    if (device && !is_pooled(KIND_MANAGED) && device->accounts[KIND_MANAGED].stats.allocations > 0)
        journal_flush(FLUSH_QUERY, device);
    if (device)
        async_pool_flush(device);
    heap_unlock();
}

size_t heap_free_memory(size_t drivers_answer)
{
    size_t free_bytes = drivers_answer;
    heap_lock();
    const struct account *account = contexts_current_account(KIND_DEVICE);
    if (account) {
        lanes_recall();
        size_t uncarved = slabs_unused_bytes(account);
        size_t busy = account->stats.reserved_bytes - budget_spare_bytes(account) - uncarved;
        free_bytes += budget_reclaimable(account) + uncarved + slabs_waiting_bytes(account);
        free_bytes = smaller(free_bytes, account->memory);
        free_bytes = smaller(free_bytes, excess(account->limit, busy));
    }
    heap_unlock();
    return free_bytes;
}
