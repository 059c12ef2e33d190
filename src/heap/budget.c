#include "heap/budget.h"

#include "driver/memory.h"

struct chunk {
    uintptr_t address;
    unsigned held, busy;
    UT_hash_handle hh;
};

void budget_open(struct account *account, enum kind kind, int device, size_t memory)
{
    const struct options *options = heap.options;
    size_t limit = kind == KIND_DEVICE   ? amount_of(options->device_limit, memory)
                   : kind == KIND_PINNED ? amount_of(options->pinned_limit, memory)
                                         : UNLIMITED;
    *account = (struct account){.stats = {.kind = kind, .device = device},
                                .memory = memory,
                                .limit = limit,
                                .cache_limit = amount_of(options->cache_limit, memory),
                                .slack = amount_of(options->slack, smaller(memory, limit)),
                                .headroom = amount_of(options->headroom, memory)};
}

size_t budget_charge(const struct account *account, size_t size, size_t requested)
{
    size_t footprint = driver_footprint(size) - driver_footprint(requested);
    /* A limit counts bytes where the card counts chunks. */
    if (account->limit != UNLIMITED)
        return larger(footprint, excess(size, round_up(requested, DRIVER_GRAIN)));
    if (size > DRIVER_CHUNK)
        return footprint;
    /* A slab of one chunk is what the driver would have pinned. */
    if (account->stats.kind == KIND_PINNED)
        return 0;
    /* Among blocks of other sizes, it is the bytes that count. */
    return larger(footprint, excess(size, round_up(requested, DRIVER_GRAIN)));
}

/* Rounding takes all that it can get, so an eighth is set aside for stranding. */
static bool allows_rounding(const struct account *account, size_t size, size_t requested)
{
    size_t charge = budget_charge(account, size, requested);
    return charge == 0 || account->rounding + charge <= account->slack - account->slack / 8;
}

/* The driver too leaves its last chunk part empty, so one is free of charge. */
static bool allows_stranding(const struct account *account, size_t more)
{
    size_t stranded = excess(account->busy_footprint + more, account->packed_footprint);
    size_t slack = amount_of(heap.options->slack, account->memory);
    return stranded <= DRIVER_CHUNK + excess(slack, account->rounding);
}

size_t budget_round(const struct account *account, size_t requested)
{
    bool whole_chunks = account->stats.kind == KIND_PINNED ||
                        (account->stats.kind == KIND_DEVICE && requested > DRIVER_CHUNK);
    size_t unit = whole_chunks ? DRIVER_CHUNK : DRIVER_GRAIN;
    size_t choices[] = {round_up(cache_size_class(requested), unit), round_up(requested, unit)};
    size_t busy = account->stats.reserved_bytes - account->idle_bytes + account->arriving_bytes;
    for (size_t i = 0; i < 2 && heap.squeezing == 0; i++)
        if (allows_rounding(account, choices[i], requested) && busy + choices[i] <= account->limit)
            return choices[i];
    return requested;
}

bool budget_allows_hit(const struct bin_item *item, const void *requested)
{
    const struct block *block = (const struct block *)item;
    const struct account *account = block->pool->account;
    if (block->chunk && block->chunk->busy == 0 &&
        !allows_stranding(account, DRIVER_CHUNK - driver_footprint(item->size)))
        return false;
    return allows_rounding(account, item->size, *(const size_t *)requested);
}

bool budget_allows_idle(const struct block *block)
{
    return !block->chunk || block->chunk->busy == 1 ||
           allows_stranding(block->pool->account, driver_footprint(size_of(block)));
}

bool budget_has_room(const struct account *account, size_t size)
{
    return account->stats.reserved_bytes + account->arriving_bytes + size <= account->limit;
}

bool budget_has_surplus(const struct account *account)
{
    if (account->idle_bytes == 0)
        return false;
    if (account->shortage > 0 || heap.squeezing > 0)
        return true;
    if (account->cache_limit != AUTOMATIC)
        return account->idle_bytes > account->cache_limit;
    size_t peak = account->stats.peak_bytes;
    return account->stats.reserved_bytes > peak + larger(peak / 2, account->memory / 20);
}

void budget_note_free_memory(struct account *account, size_t free_bytes)
{
    account->shortage = excess(account->headroom, free_bytes);
}

size_t budget_reclaimable(const struct account *account)
{
    return account->held_footprint - account->busy_footprint;
}

static struct chunk *chunk_at(struct account *account, uintptr_t address)
{
    struct chunk *chunk;
    HASH_FIND(hh, account->chunks, &address, sizeof address, chunk);
    if (chunk)
        return chunk;
    chunk = calloc(1, sizeof *chunk);
    if (!chunk)
        return NULL;
    chunk->address = address;
    HASH_ADD(hh, account->chunks, address, sizeof address, chunk);
    if (chunk->hh.tbl)
        return chunk;
    free(chunk);
    return NULL;
}

/* What the card loses to the block if it is alone. */
static size_t mapped_size(const struct block *block)
{
    return round_up(size_of(block), DRIVER_CHUNK);
}

bool budget_add_held(struct block *block)
{
    struct account *account = block->pool->account;
    if (block->pool->kind == KIND_DEVICE && size_of(block) <= DRIVER_CHUNK) {
        block->chunk = chunk_at(account, block->address & ~(DRIVER_CHUNK - 1));
        if (!block->chunk)
            return false;
    }
    if (!block->chunk || block->chunk->held++ == 0)
        account->held_footprint += mapped_size(block);
    return true;
}

void budget_remove_held(struct block *block)
{
    struct account *account = block->pool->account;
    if (block->chunk && --block->chunk->held > 0)
        return;
    account->held_footprint -= mapped_size(block);
    if (block->chunk) {
        HASH_DEL(account->chunks, block->chunk);
        free(block->chunk);
    }
}

void budget_add_busy(const struct block *block)
{
    struct account *account = block->pool->account;
    account->rounding += budget_charge(account, size_of(block), block->requested);
    account->packed_footprint += driver_footprint(size_of(block));
    if (!block->chunk || block->chunk->busy++ == 0)
        account->busy_footprint += mapped_size(block);
}

void budget_remove_busy(const struct block *block)
{
    struct account *account = block->pool->account;
    account->rounding -= budget_charge(account, size_of(block), block->requested);
    account->packed_footprint -= driver_footprint(size_of(block));
    if (!block->chunk || --block->chunk->busy == 0)
        account->busy_footprint -= mapped_size(block);
}
