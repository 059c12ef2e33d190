#include "command/analysis/counting.h"

#include "command/analysis/history.h"
#include "command/analysis/ledger.h"
#include "command/analysis/storage.h"
#include "command/analysis/tallies.h"
#include "os/units.h"

#include <cuda.h>

/* A trace may have tens of millions at once, so each byte here counts. */
struct live_block {
    uint64_t size;
    struct tally *tally;
    struct origin origin[]; /* one, if the profile has a history */
};

/* A reset leaves its blocks in the table, since finding them would take a pass over all of it. */
static bool is_live(const struct live_block *block)
{
    return block && block->tally && !block->tally->context->was_reset;
}

/* Other blocks that a pool could be carved from have mappings. */
static bool is_at_its_address(const struct memory *memory)
{
    return !memory->inner_pool && kind_shares_addresses(memory->kind) && memory->kind != KIND_ARRAY;
}

static void list_as_unclaimed(struct counting *counting, const struct live_block *block,
                              uint64_t address)
{
    if (is_live(block) && is_at_its_address(block->tally->memory))
        unclaimed_add(&counting->unclaimed, address, block->size,
                      (struct block_key){&counting->shared_blocks, address});
}

void counting_add_memory(struct counting *counting, struct memory *memory)
{
    struct address_map *shared = &counting->shared_blocks;
    memory->blocks = !memory->inner_pool && kind_shares_addresses(memory->kind)
                         ? shared
                         : dictionary_at_pair(&counting->own_blocks, (uintptr_t)memory, 0,
                                              sizeof *memory->blocks);
    if (!memory->inner_pool || counting->has_inner_pool)
        return;
    counting->has_inner_pool = true;
    for (const struct live_block *block = NULL; (block = address_map_next(shared, block));)
        list_as_unclaimed(counting, block, address_map_key(block));
}

static void claim_backing(struct counting *counting, struct memory *inner,
                          const struct trace_event *event)
{
    uint64_t reserved = inner->reserved_bytes;
    struct block_key key;
    while (unclaimed_take(&counting->unclaimed, event->address, event->size, &key)) {
        struct live_block *block = address_map_find(key.blocks, key.address);
        if (!is_live(block) || block->tally->backs)
            continue;
        block->tally = tallies_lend(counting->profile, block->tally, block->size, inner);
        if (counting->profile->history)
            history_lend(counting->profile, counting->symbols, block->tally, block->size,
                         block->origin);
    }
    if (inner->reserved_bytes != reserved)
        ledger_note_claim(counting->profile);
}

static void note_end(struct profile *profile, const struct live_block *block)
{
    if (profile->history)
        history_free(profile, block->size, *block->origin);
}

static void end_block(struct profile *profile, const struct live_block *block)
{
    note_end(profile, block);
    tallies_subtract(profile, block->tally, (struct total){block->size, 1});
}

static void destroy_blocks(struct profile *profile, struct tally *tally)
{
    total_add(&tally->destroyed, tally->live);
    total_add(&tally->memory->destroyed, tally->live);
    tallies_subtract(profile, tally, tally->live);
}

static bool count_allocation(struct counting *counting, const struct trace_event *event)
{
    struct profile *profile = counting->profile;
    struct tally *tally = tallies_of_stack(profile, event->pool, event->stack);
    struct memory *memory = tally->memory;
    size_t room = sizeof(struct live_block) + (profile->history ? sizeof(struct origin) : 0);
    struct live_block *block = storage_check(address_map_add(memory->blocks, event->address, room));
    if (is_live(block))
        end_block(profile, block);
    *block = (struct live_block){event->size, tally};
    if (event->size > UINT64_MAX - memory->live.bytes)
        return false;

    profile->progress.allocations++;
    profile->progress.time = event->time;
    tallies_add_block(profile, counting->symbols, tally, event->size);
    if (profile->history)
        *block->origin = history_allocate(profile, counting->symbols, tally, event->size);
    if (memory->inner_pool)
        claim_backing(counting, memory, event);
    else if (counting->has_inner_pool)
        list_as_unclaimed(counting, block, event->address);
    interval_note_allocation(&profile->interval, event->time);

    memory->hits += event->detail == OUTCOME_HIT;
    if (event->detail != OUTCOME_HIT && event->detail < OUTCOME_EXTERNAL) {
        tally->misses++;
        marks_add(&profile->marks[MARK_MISS], event);
    }
    /* The block's context is already gone: another thread's reset was recorded before this
     * allocation. */
    if (tally->context->was_reset) {
        note_end(profile, block);
        destroy_blocks(profile, tally);
    }
    return true;
}

static void count_free(struct profile *profile, const struct trace_event *event)
{
    struct address_map *blocks = profile_memory(profile, event->pool)->blocks;
    const struct live_block *block = address_map_find(blocks, event->address);
    if (is_live(block)) {
        profile->progress.frees++;
        block->tally->frees++;
        block->tally->memory->frees++;
        end_block(profile, block);
    }
    address_map_remove(blocks, event->address);
}

static void count_mapping(struct counting *counting, const struct trace_event *event)
{
    const struct memory *memory = profile_memory(counting->profile, event->pool);
    if (!memory->inner_pool)
        unclaimed_add(&counting->unclaimed, event->mapped_at, event->size,
                      (struct block_key){memory->blocks, event->address});
}

static void count_churn(struct counting *counting, const struct trace_event *event)
{
    struct profile *profile = counting->profile;
    struct tally *tally = tallies_of_stack(profile, event->pool, event->stack);
    struct memory *memory = tally->memory;
    total_add(&tally->allocated, (struct total){event->size, event->count});
    total_add(&memory->allocated, (struct total){event->size, event->count});
    tally->frees += event->count;
    memory->frees += event->count;
    tally->misses += event->misses;
    memory->hits += memory_is_pooled(memory) ? excess(event->count, event->misses) : 0;
    uint64_t count = smaller(event->count, excess(INT64_MAX, profile->progress.allocations));
    profile->progress.allocations += count;
    profile->progress.frees += count;
    if (profile->history)
        history_churn(profile, counting->symbols, tally, (struct total){event->size, event->count});
}

static void count_highest(struct profile *profile, const struct trace_event *event)
{
    struct memory *memory = profile_memory(profile, event->pool);
    if (profile->history)
        history_highest(profile, memory, event->size);
    memory->highest_bytes = larger(memory->highest_bytes, event->size);
    timeline_add(&memory->timeline,
                 (struct level){event->time, event->size, memory->reserved_bytes});
}

static void note_shortage(struct profile *profile, const struct trace_event *event, int device)
{
    profile->shortage = (struct shortage){.count = profile->shortage.count + 1,
                                          .allocations_before = profile->progress.allocations,
                                          .event = *event,
                                          .device = device};
    for (size_t i = 0; i < profile->memory_count; i++) {
        struct memory *memory = profile->memories[i];
        memory->idle_at_shortage = excess(memory->reserved_bytes, memory->live.bytes);
    }
}

static void count_failure(struct profile *profile, const struct trace_event *event)
{
    struct tally *tally = tallies_of_stack(profile, event->pool, event->stack);
    tally->failures++;
    tally->memory->failures++;
    tally->last_error = event->detail;
    tally->largest_failure = larger(tally->largest_failure, event->size);
    marks_add(&profile->marks[MARK_FAILURE], event);
    if (event->detail == CUDA_ERROR_OUT_OF_MEMORY)
        note_shortage(profile, event, tally->memory->device);
}

static void note_ends_in(struct profile *profile, const struct address_map *blocks,
                         const struct traced_context *context)
{
    for (const struct live_block *block = NULL; (block = address_map_next(blocks, block));)
        if (is_live(block) && block->tally->context == context)
            note_end(profile, block);
}

/* A history must know when each block was allocated, so it does need a pass over all of them. */
static void note_ends_by_reset(struct counting *counting, const struct traced_context *context)
{
    const struct tally *tally = context->tallies;
    while (tally && tally->live.count == 0)
        tally = tally->next_of_context;
    if (!tally)
        return;
    note_ends_in(counting->profile, &counting->shared_blocks, context);
    FOR_EACH_VALUE (struct address_map, blocks, &counting->own_blocks)
        note_ends_in(counting->profile, blocks, context);
}

static void count_reset(struct counting *counting, const struct trace_event *event)
{
    struct profile *profile = counting->profile;
    marks_add(&profile->marks[MARK_RESET], event);
    struct traced_context *context =
        dictionary_at_pair(&profile->contexts, event->context, 0, sizeof *context);
    if (event->context == 0 || context->was_reset)
        return;
    if (profile->history)
        note_ends_by_reset(counting, context);
    context->was_reset = true;
    for (struct tally *tally = context->tallies; tally; tally = tally->next_of_context)
        destroy_blocks(profile, tally);
}

static void count_finding(struct profile *profile, const struct trace_event *event)
{
    uint64_t key[] = {event->detail, event->pool, event->stack, event->free_stack,
                      event->finder_stack};
    struct finding *finding = dictionary_at(&profile->findings, key, sizeof key, sizeof *finding);
    if (finding->count++ == 0)
        finding->event = *event;
    marks_add(&profile->marks[MARK_FINDING], event);
}

static void count_mark(struct profile *profile, const struct trace_event *event)
{
    if (event->count > profile->progress.step) {
        profile->progress.step_name = profile->names[event->name];
        profile->progress.step = event->count;
    }
    marks_add(&profile->marks[MARK_OF_PROGRAM], event);
    if (profile->history)
        history_mark(profile, event->name, event->count);
}

static void note_blind_spot(struct profile *profile, const struct trace_event *event)
{
    const char *detail = profile->names[event->name];
    struct blind_spot_note *note =
        dictionary_at_pair(&profile->blind_spots, event->detail, (uintptr_t)detail, sizeof *note);
    *note = (struct blind_spot_note){event->detail, detail};
}

bool counting_apply(struct counting *counting, enum record_type type,
                    const struct trace_event *event)
{
    struct profile *profile = counting->profile;
    profile->events++;
    profile->duration = event->time;
    interval_advance(&profile->interval, event->time,
                     type == RECORD_MARK ? profile->names[event->name] : NULL, event->count);
    if (event->pool != 0 && !profile_memory(profile, event->pool))
        return true;
    switch (type) {
    case RECORD_ALLOCATE:
        return count_allocation(counting, event);
    case RECORD_FREE:
        count_free(profile, event);
        break;
    case RECORD_FAILURE:
        count_failure(profile, event);
        break;
    case RECORD_CALL_FAILURE:
        marks_add(&profile->marks[MARK_FAILURE], event);
        note_shortage(profile, event, event->device);
        break;
    case RECORD_RESERVED:
        if (!profile_memory(profile, event->pool)->inner_pool)
            tallies_set_reserved(profile, profile_memory(profile, event->pool), event->size);
        break;
    case RECORD_RESET:
        count_reset(counting, event);
        break;
    case RECORD_FINDING:
        count_finding(profile, event);
        break;
    case RECORD_MAPPING:
        count_mapping(counting, event);
        break;
    case RECORD_CHARGE:
        ledger_note_charge(profile, event);
        break;
    case RECORD_BLIND_SPOT:
        note_blind_spot(profile, event);
        break;
    case RECORD_MARK:
        count_mark(profile, event);
        break;
    case RECORD_BATCH:
        profile->condensed_from = profile->is_condensed ? profile->condensed_from : event->time;
        profile->is_condensed = true;
        break;
    case RECORD_CHURN:
        count_churn(counting, event);
        break;
    case RECORD_CLAIM:
        if (profile_memory(profile, event->pool)->inner_pool)
            claim_backing(counting, profile_memory(profile, event->pool), event);
        break;
    case RECORD_HIGHEST:
        count_highest(profile, event);
        break;
    case RECORD_END:
        profile->unchecked_blocks = event->unchecked_blocks;
        break;
    case RECORD_FLUSH:
    case RECORD_FORK:
        marks_add(&profile->marks[type == RECORD_FLUSH ? MARK_FLUSH : MARK_FORK], event);
        break;
    default:
        break;
    }
    return true;
}

void counting_finish(struct counting *counting)
{
    struct profile *profile = counting->profile;
    tallies_finish(profile);
    if (profile->history)
        history_finish(profile->history);
    for (size_t i = 0; i < profile->memory_count; i++) {
        struct memory *memory = profile->memories[i];
        memory->highest_bytes = larger(memory->highest_bytes, memory->peak_bytes);
        memory->blocks = NULL;
    }
    FOR_EACH_VALUE (struct address_map, blocks, &counting->own_blocks)
        address_map_clear(blocks);
    dictionary_clear(&counting->own_blocks);
    address_map_clear(&counting->shared_blocks);
    unclaimed_clear(&counting->unclaimed);
}
