#include "trace/changes.h"

#include "containers/address_map.h"
#include "containers/range_map.h"
#include "os/units.h"
#include "trace/file.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

/* All the pools of one kind, device and name. */
struct memory {
    struct memory *next;
    unsigned kind;
    int device;
    uint64_t name;
    uint64_t pool; /* any of them */
    struct address_map own_blocks;
    struct address_map *blocks; /* pointers to the live ones, by address */
    size_t live, highest_live;
    size_t reserved, highest_reserved;
    bool has_new_blocks, has_new_reserved;
};

struct followed_pool {
    struct memory *memory;
    uint64_t context;
};

struct followed_block {
    struct followed_block *prev, *next; /* in `unwritten`, if anything of it is */
    struct followed_block *next_gone;   /* in `just_freed`, `freed` or `spare` */
    struct memory *memory;
    uint64_t pool, address, size;
    struct caller {
        uint64_t stack;
        uint32_t thread, detail;
    } allocation, free;
    uint64_t mapped_at, mapped_size;
    uint64_t claimed_by; /* the inner pool that it has been seen to back, or 0 */
    bool is_unwritten, has_unwritten_mapping, may_be_claimed;
};

struct churn {
    uint64_t pool, stack, blocks, bytes, misses;
};

struct held_mark {
    uint64_t thread, name, number;
};

struct held_charge {
    int device;
    size_t bytes;
};

static bool holding, has_changed;
static struct memory *memories;
static struct address_map pools;         /* by number */
static struct address_map shared_blocks; /* of the kinds that share one set of addresses */
static struct address_map churns, marks, charges, dropped_charges;

static struct followed_block *unwritten;  /* in the order of their calls */
static struct followed_block *just_freed; /* since the last allocation */
static struct followed_block *freed;      /* before that, and the trace has them as live */
static struct followed_block *spare;      /* records to use again */

static void *or_abandon(void *allocated)
{
    if (!allocated)
        trace_abandon(ENOMEM);
    return allocated;
}

static struct memory *memory_of(const struct traced_pool *pool, uint64_t number)
{
    unsigned kind = pool->name ? TRACE_KIND_INNER : pool->kind;
    struct memory *memory;
    LL_FOREACH (memories, memory)
        if (memory->kind == kind && memory->device == pool->device && memory->name == pool->name)
            return memory;
    memory = or_abandon(malloc(sizeof *memory));
    if (!memory)
        return NULL;
    *memory = (struct memory){.kind = kind,
                              .device = pool->device,
                              .name = pool->name,
                              .pool = number,
                              .blocks = !pool->name && kind_shares_addresses(pool->kind)
                                            ? &shared_blocks
                                            : &memory->own_blocks};
    LL_APPEND(memories, memory);
    return memory;
}

static struct memory *follow_pool(const struct traced_pool *pool, uint64_t number)
{
    struct followed_pool *followed = or_abandon(address_map_add(&pools, number, sizeof *followed));
    if (followed && !followed->memory)
        *followed = (struct followed_pool){memory_of(pool, number), pool->context};
    return followed ? followed->memory : NULL;
}

static struct followed_block *live_block(struct block_call call)
{
    const struct followed_pool *pool = address_map_find(&pools, call.pool);
    struct followed_block **block =
        pool && pool->memory ? address_map_find(pool->memory->blocks, call.address) : NULL;
    return block ? *block : NULL;
}

static struct caller caller_of(struct block_call call)
{
    return (struct caller){call.stack, (uint32_t)call.thread, (uint32_t)call.detail};
}

/* NVML's figure no longer fits what the next batch will say. */
static void drop_charge(const struct memory *memory)
{
    uint64_t device = (uint64_t)memory->device;
    if (!address_map_find(&charges, device))
        return;
    address_map_remove(&charges, device);
    or_abandon(address_map_add(&dropped_charges, device, sizeof(bool)));
}

bool changes_lack_a_charge(void)
{
    return dropped_charges.count > 0;
}

static void note_live_bytes(struct memory *memory, size_t bytes)
{
    memory->live = bytes;
    memory->highest_live = larger(memory->highest_live, bytes);
    memory->has_new_blocks = has_changed = true;
    /* Other kinds lie within their reserved bytes. */
    if (!memory->name && !kind_has_reserved_bytes((enum kind)memory->kind))
        drop_charge(memory);
}

static void push(struct followed_block **list, struct followed_block *block)
{
    LL_PREPEND2(*list, block, next_gone);
}

static struct followed_block *pop(struct followed_block **list)
{
    struct followed_block *block = *list;
    if (block)
        *list = block->next_gone;
    return block;
}

static void end_block(struct followed_block *block, struct caller caller, bool is_written)
{
    address_map_remove(block->memory->blocks, block->address);
    note_live_bytes(block->memory, block->memory->live - block->size);
    block->free = caller;
    push(is_written ? &spare : &just_freed, block);
}

static void count_churn(const struct followed_block *block)
{
    uint64_t stack = block->allocation.stack;
    struct churn *churn =
        or_abandon(address_map_add(&churns, block->pool << 32 | stack, sizeof *churn));
    if (!churn)
        return;
    churn->pool = block->pool;
    churn->stack = stack;
    churn->blocks++;
    churn->bytes += block->size;
    churn->misses += block->allocation.detail != OUTCOME_HIT;
}

static void settle_frees(void)
{
    for (struct followed_block *block; (block = pop(&just_freed));) {
        if (block->is_unwritten || block->has_unwritten_mapping)
            DL_DELETE(unwritten, block);
        if (block->is_unwritten)
            count_churn(block);
        push(block->is_unwritten ? &spare : &freed, block);
    }
}

static struct range range_of(const struct followed_block *block)
{
    uint64_t start = block->has_unwritten_mapping ? block->mapped_at : block->address;
    return (struct range){
        start, start + (block->has_unwritten_mapping ? block->mapped_size : block->size)};
}

/* A pool that has grown hands the new memory out at once. If that block is only counted as churn, a
 * reader could not tell what the new memory is for. */
static void note_claims(struct block_call call)
{
    struct followed_block *block = unwritten ? unwritten->prev : NULL;
    for (; block && block->may_be_claimed; block = block->prev) {
        struct range range = range_of(block);
        block->may_be_claimed = false;
        if (call.address < range.end && range.start < call.address + call.size)
            block->claimed_by = call.pool;
    }
}

void changes_note_allocation(const struct traced_pool *pool, struct block_call call)
{
    struct memory *memory = follow_pool(pool, call.pool);
    if (!memory)
        return;
    /* A block that is still at the address has been freed out of cupool's sight. */
    changes_note_free((struct block_call){.pool = call.pool, .address = call.address});
    settle_frees();
    if (pool->name)
        note_claims(call);

    struct followed_block *block = spare ? pop(&spare) : or_abandon(malloc(sizeof *block));
    struct followed_block **slot =
        block ? or_abandon(address_map_add(memory->blocks, call.address, sizeof(void *))) : NULL;
    if (!slot) {
        free(block);
        return;
    }
    *slot = block;
    *block = (struct followed_block){.memory = memory,
                                     .pool = call.pool,
                                     .address = call.address,
                                     .size = call.size,
                                     .allocation = caller_of(call),
                                     .is_unwritten = holding,
                                     .may_be_claimed = !pool->name};
    if (holding)
        DL_APPEND(unwritten, block);
    note_live_bytes(memory, memory->live + call.size);
}

void changes_note_free(struct block_call call)
{
    struct followed_block *block = live_block(call);
    if (block)
        end_block(block, caller_of(call), !holding);
}

void changes_note_reserved(const struct traced_pool *pool, uint64_t pool_number, size_t bytes)
{
    struct memory *memory = follow_pool(pool, pool_number);
    if (!memory || memory->reserved == bytes)
        return;
    memory->reserved = bytes;
    memory->highest_reserved = larger(memory->highest_reserved, bytes);
    memory->has_new_reserved = has_changed = true;
    drop_charge(memory);
}

static void end_blocks_of(uint64_t context, const struct address_map *blocks, bool is_written)
{
    /* The map can't change during a walk. */
    struct followed_block *lost = NULL;
    for (struct followed_block **each = NULL; (each = address_map_next(blocks, each));) {
        const struct followed_pool *pool = address_map_find(&pools, (*each)->pool);
        if (pool->context == context)
            push(&lost, *each);
    }
    while (lost)
        end_block(pop(&lost), (struct caller){0}, is_written);
}

void changes_note_reset(uint64_t context, bool is_written)
{
    end_blocks_of(context, &shared_blocks, is_written);
    for (const struct memory *memory = memories; memory; memory = memory->next)
        end_blocks_of(context, &memory->own_blocks, is_written);
}

static void begin_interval(struct memory *memory)
{
    memory->highest_live = memory->live;
    memory->highest_reserved = memory->reserved;
    memory->has_new_blocks = memory->has_new_reserved = false;
}

void changes_start_holding(void)
{
    trace_event(RECORD_BATCH, 0, NULL, 0);
    for (struct memory *memory = memories; memory; memory = memory->next)
        begin_interval(memory);
    holding = true;
    has_changed = false;
}

bool changes_are_held(void)
{
    return holding;
}

void changes_hold_mapping(struct block_call call)
{
    struct followed_block *block = live_block(call);
    if (!block)
        return;
    if (!block->is_unwritten && !block->has_unwritten_mapping)
        DL_APPEND(unwritten, block);
    block->mapped_at = call.detail;
    block->mapped_size = call.size;
    block->has_unwritten_mapping = block->may_be_claimed = has_changed = true;
}

void changes_hold_mark(uint64_t thread, uint64_t name, uint64_t number)
{
    struct held_mark *mark = or_abandon(address_map_add(&marks, name, sizeof *mark));
    if (mark)
        *mark = (struct held_mark){thread, name, number};
    has_changed = true;
}

void changes_hold_charge(int device, size_t bytes)
{
    struct held_charge *charge =
        or_abandon(address_map_add(&charges, (uint64_t)device, sizeof *charge));
    if (charge)
        *charge = (struct held_charge){device, bytes};
    address_map_remove(&dropped_charges, (uint64_t)device);
    has_changed = true;
}

static void write_call(enum record_type type, const struct followed_block *block,
                       struct caller caller)
{
    trace_event(
        type, caller.thread,
        TRACE_FIELDS(block->pool, block->address, block->size, caller.stack, caller.detail));
}

static void write_frees(struct followed_block **list)
{
    for (struct followed_block *block; (block = pop(list)); push(&spare, block))
        write_call(RECORD_FREE, block, block->free);
}

static void write_up_to_last_allocation(void)
{
    trace_event(RECORD_BATCH, 0, NULL, 0);
    write_frees(&freed);
    for (struct followed_block *block = unwritten; block; block = block->next) {
        if (block->is_unwritten)
            write_call(RECORD_ALLOCATE, block, block->allocation);
        if (block->has_unwritten_mapping)
            trace_event(
                RECORD_MAPPING, block->allocation.thread,
                TRACE_FIELDS(block->pool, block->address, block->mapped_at, block->mapped_size));
        struct range range = range_of(block);
        if (block->claimed_by)
            trace_event(RECORD_CLAIM, 0,
                        TRACE_FIELDS(block->claimed_by, range.start, range.end - range.start));
        block->is_unwritten = block->has_unwritten_mapping = false;
    }
    unwritten = NULL;
    for (const struct churn *each = NULL; (each = address_map_next(&churns, each));)
        trace_event(RECORD_CHURN, 0,
                    TRACE_FIELDS(each->pool, each->stack, each->blocks, each->bytes, each->misses));
    for (const struct memory *memory = memories; memory; memory = memory->next) {
        if (memory->has_new_blocks)
            trace_event(RECORD_HIGHEST, 0, TRACE_FIELDS(memory->pool, memory->highest_live));
        if (memory->has_new_reserved)
            trace_event(RECORD_RESERVED, 0, TRACE_FIELDS(memory->pool, memory->highest_reserved));
    }
}

static void write_the_rest(void)
{
    trace_event(RECORD_BATCH, 0, NULL, 0);
    write_frees(&just_freed);
    for (struct memory *memory = memories; memory; memory = memory->next) {
        if (memory->reserved != memory->highest_reserved)
            trace_event(RECORD_RESERVED, 0, TRACE_FIELDS(memory->pool, memory->reserved));
        begin_interval(memory);
    }
    for (const struct held_mark *mark = NULL; (mark = address_map_next(&marks, mark));)
        trace_event(RECORD_MARK, mark->thread, TRACE_FIELDS(mark->name, mark->number));
    for (const struct held_charge *charge = NULL; (charge = address_map_next(&charges, charge));)
        trace_event(RECORD_CHARGE, 0,
                    TRACE_FIELDS((uint64_t)(charge->device + 1), charge->bytes, CHARGE_ROUTINE, 0));
}

void changes_write(void)
{
    if (!has_changed)
        return;
    write_up_to_last_allocation();
    write_the_rest();
    has_changed = false;
}

void changes_tidy(void)
{
    address_map_clear(&churns);
    address_map_clear(&marks);
    address_map_clear(&charges);
}
