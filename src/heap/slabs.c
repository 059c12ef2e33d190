#include "heap/slabs.h"

#include "driver/memory.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/waiting.h"

/* A slab of more than a chunk serves no request that is more than this many times smaller. */
enum { LARGEST_RATIO = 16 };

static struct slab_block *slab_of(const struct slab *slab)
{
    return (struct slab_block *)((char *)slab - offsetof(struct slab_block, slab));
}

static bool is_initial(const struct slab_block *slab)
{
    return slab == slab->block.pool->account->initial_slab;
}

size_t slabs_piece_size(size_t requested)
{
    return round_up(requested, DRIVER_GRAIN);
}

static struct slab_block *enter_arena(struct block *block)
{
    struct slab_block *slab = (struct slab_block *)block;
    arena_add_slab(&block->pool->arena, &slab->slab, block->address, size_of(block));
    DL_PREPEND(block->pool->slabs, slab);
    return slab;
}

static void leave_arena(struct slab_block *slab)
{
    arena_remove_slab(&slab->block.pool->arena, &slab->slab);
    DL_DELETE(slab->block.pool->slabs, slab);
    if (is_initial(slab))
        slab->block.pool->account->initial_slab = NULL;
}

static void put_span(struct span *span)
{
    struct slab_block *slab = slab_of(span->slab);
    arena_put(&slab->block.pool->arena, span);
    if (slab->slab.taken_bytes > 0 || (is_initial(slab) && !slab->slab.retired))
        return;
    leave_arena(slab);
    blocks_make_idle(&slab->block);
}

static struct block *piece_in(struct span *span, size_t requested)
{
    struct block *piece = malloc(sizeof *piece);
    if (piece) {
        *piece = (struct block){.entry.item.size = span->item.size,
                                .address = span->address,
                                .requested = requested,
                                .pool = slab_of(span->slab)->block.pool,
                                .span = span,
                                .serial = ++heap.last_serial,
                                .role = PIECE,
                                .state = LIVE};

        if (index_list(piece))
            return piece;
    }
    free(piece);
    put_span(span);
    return NULL;
}

struct block *slabs_open(struct block *slab, size_t requested)
{
    struct slab_block *opened = enter_arena(slab);
    size_t size = slabs_piece_size(requested);
    return piece_in(arena_take_first(&slab->pool->arena, &opened->slab, size), requested);
}

static size_t largest_slab_for(size_t size)
{
    return larger(size * LARGEST_RATIO, DRIVER_CHUNK);
}

static bool may_serve(const struct slab *candidate, size_t size)
{
    const struct slab_block *slab = slab_of(candidate);
    return is_initial(slab) || (size_of(&slab->block) <= largest_slab_for(size) &&
                                budget_allows_piece(&slab->block, size));
}

struct block *slabs_take(struct pool *pool, size_t requested)
{
    size_t size = slabs_piece_size(requested);
    /* A private pool promises no more than its slabs' alignment, up to a grain. */
    size_t alignment = pool->is_private ? 1 : driver_alignment(size);
    struct span *span = arena_take(&pool->arena, size, alignment, may_serve);
    if (!span && pool->kind != KIND_PINNED)
        return NULL;
    if (!span) {
        struct block *slab = blocks_take_idle(pool, size, largest_slab_for(size));
        return slab ? slabs_open(slab, requested) : NULL;
    }
    if (!is_initial(slab_of(span->slab)))
        budget_add_piece(&slab_of(span->slab)->block, size);
    return piece_in(span, requested);
}

void slabs_keep(struct block *slab)
{
    slab->pool->account->initial_slab = enter_arena(slab);
}

bool slabs_give_up_kept(const struct account *account)
{
    struct slab_block *slab = account->initial_slab;
    if (!slab || slab->slab.taken_bytes > 0)
        return false;
    leave_arena(slab);
    slab->block.single_use = true;
    blocks_make_idle(&slab->block);
    return true;
}

size_t slabs_unused_bytes(const struct account *account)
{
    const struct slab_block *slab = account->initial_slab;
    return slab ? size_of(&slab->block) - slab->slab.taken_bytes : 0;
}

size_t slabs_waiting_bytes(const struct account *account)
{
    size_t bytes = 0;
    const struct bin_item *item;
    if (account->initial_slab)
        DL_FOREACH (account->initial_slab->block.pool->waiting, item)
            bytes += ((const struct block *)item)->role == PIECE ? item->size : 0;
    return bytes;
}

void slabs_retire(struct block *slab)
{
    arena_retire_slab(&slab->pool->arena, &((struct slab_block *)slab)->slab);
    slab->single_use = true;
}

/* A forked child shares the pages of what was live then, and may still read them. The driver would
 * leave them to the child and pin others. */
bool slabs_may_reuse(const struct block *piece)
{
    return piece->pool->kind != KIND_PINNED ||
           (piece->serial > heap.last_serial_before_fork && !piece->span->slab->retired);
}

void slabs_note_free(struct block *piece)
{
    if (!slabs_may_reuse(piece))
        slabs_retire(&slab_of(piece->span->slab)->block);
    piece->serial = UINT64_MAX; /* no later fork finds it live */
}

struct block *slabs_put(struct block *piece)
{
    struct span *span = piece->span;
    struct block *slab = &slab_of(span->slab)->block;
    slabs_note_free(piece);
    index_unlist(piece);
    free(piece);
    put_span(span);
    return slab->state == IDLE && slab->single_use ? slab : NULL;
}

struct block *slabs_piece_around(struct block *slab, uintptr_t address)
{
    struct span *span = arena_span_at(&((struct slab_block *)slab)->slab, address);
    return span && span->taken ? index_at(slab->pool->index, span->address) : NULL;
}

void slabs_forget(struct block *slab)
{
    struct stats *stats = &slab->pool->account->stats;
    struct slab_block *forgotten = (struct slab_block *)slab;
    for (struct span *span = &forgotten->slab.lowest; span; span = span->above) {
        if (!span->taken)
            continue;
        struct block *piece = index_at(slab->pool->index, span->address);
        if (piece->state == WAITING)
            waiting_remove(piece);
        else if (!heap.exiting)
            stats_count_destroyed(stats, size_asked(piece));
        index_unlist(piece);
        free(piece);
    }
    leave_arena(forgotten);
}
