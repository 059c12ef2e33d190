#include "command/analysis/counting.h"

#include "command/analysis/storage.h"

/* A trace may have tens of millions at once, so each byte here counts. */
struct live_block {
    uint64_t size;
    struct tally *tally;
};

static void add(struct total *amount, uint64_t bytes, uint64_t count)
{
    if (__builtin_add_overflow(amount->bytes, bytes, &amount->bytes))
        amount->bytes = UINT64_MAX;
    amount->count += count;
}

static void record_level(struct memory *memory, uint64_t time)
{
    timeline_add(&memory->timeline,
                 (struct level){time, memory->live.bytes, memory->reserved_bytes});
}

/* Call it before a tally's live bytes change. If its memory has had a new peak since the last call,
 * the present value is what the tally held at that peak. */
static void save_peak(struct tally *tally)
{
    if (tally->peaks_seen != tally->memory->peaks)
        tally->at_peak = tally->live;
    tally->peaks_seen = tally->memory->peaks;
}

static struct tally *tally_of(struct profile *profile, const struct trace_event *event)
{
    struct tally *tally =
        dictionary_at_pair(&profile->tallies, event->pool, event->stack, sizeof *tally);
    if (!tally->memory) {
        const struct traced_pool *pool = &profile->pools[event->pool - 1];
        *tally = (struct tally){.memory = pool->memory,
                                .stack = event->stack,
                                .context = pool->context,
                                .next_of_memory = pool->memory->tallies,
                                .next_of_context = pool->context->tallies};
        pool->memory->tallies = pool->context->tallies = tally;
    }
    return tally;
}

static void subtract_live(struct tally *tally, struct total amount, uint64_t time)
{
    save_peak(tally);
    tally->live.bytes -= amount.bytes;
    tally->live.count -= amount.count;
    tally->memory->live.bytes -= amount.bytes;
    tally->memory->live.count -= amount.count;
    record_level(tally->memory, time);
}

/* A reset leaves its blocks in the table, since finding them would take a pass over all of it. */
static bool is_live(const struct live_block *block)
{
    return block && block->tally && !block->tally->context->was_reset;
}

static void destroy_blocks(struct tally *tally, uint64_t time)
{
    add(&tally->destroyed, tally->live.bytes, tally->live.count);
    add(&tally->memory->destroyed, tally->live.bytes, tally->live.count);
    subtract_live(tally, tally->live, time);
}

static bool count_allocation(struct profile *profile, struct address_map *blocks,
                             const struct trace_event *event)
{
    struct tally *tally = tally_of(profile, event);
    struct memory *memory = tally->memory;
    struct live_block *block =
        storage_check(address_map_add(blocks, event->address, sizeof *block));
    if (is_live(block))
        subtract_live(block->tally, (struct total){block->size, 1}, event->time);
    *block = (struct live_block){event->size, tally};
    if (event->size > UINT64_MAX - memory->live.bytes)
        return false;

    save_peak(tally);
    add(&tally->live, event->size, 1);
    add(&tally->allocated, event->size, 1);
    add(&memory->live, event->size, 1);
    add(&memory->allocated, event->size, 1);
    if (memory->live.bytes > memory->peak_bytes) {
        memory->peak_bytes = memory->live.bytes;
        memory->peak_time = event->time;
        memory->peaks++;
    }
    record_level(memory, event->time);

    memory->hits += event->detail == OUTCOME_HIT;
    if (event->detail != OUTCOME_HIT && event->detail < OUTCOME_EXTERNAL) {
        tally->misses++;
        marks_add(&profile->marks[MARK_MISS], event);
    }
    /* The block's context is already gone: another thread's reset was recorded before this
     * allocation. */
    if (tally->context->was_reset)
        destroy_blocks(tally, event->time);
    return true;
}

static void count_free(struct address_map *blocks, const struct trace_event *event)
{
    const struct live_block *block = address_map_find(blocks, event->address);
    if (is_live(block)) {
        block->tally->frees++;
        block->tally->memory->frees++;
        subtract_live(block->tally, (struct total){block->size, 1}, event->time);
    }
    address_map_remove(blocks, event->address);
}

static void count_failure(struct profile *profile, const struct trace_event *event)
{
    struct tally *tally = tally_of(profile, event);
    tally->failures++;
    tally->memory->failures++;
    tally->last_error = event->detail;
    if (event->size > tally->largest_failure)
        tally->largest_failure = event->size;
    marks_add(&profile->marks[MARK_FAILURE], event);
}

static void count_reserved(struct memory *memory, const struct trace_event *event)
{
    memory->reserved_bytes = event->size;
    if (event->size > memory->peak_reserved_bytes)
        memory->peak_reserved_bytes = event->size;
    record_level(memory, event->time);
}

static void count_reset(struct profile *profile, const struct trace_event *event)
{
    marks_add(&profile->marks[MARK_RESET], event);
    struct traced_context *context =
        dictionary_at_pair(&profile->contexts, event->context, 0, sizeof *context);
    if (event->context == 0 || context->was_reset)
        return;
    context->was_reset = true;
    for (struct tally *tally = context->tallies; tally; tally = tally->next_of_context)
        destroy_blocks(tally, event->time);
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

bool counting_apply(struct profile *profile, struct address_map *blocks, enum record_type type,
                    const struct trace_event *event)
{
    profile->events++;
    profile->duration = event->time;
    if (event->pool != 0 && !profile_memory(profile, event->pool))
        return true;
    switch (type) {
    case RECORD_ALLOCATE:
        return count_allocation(profile, blocks, event);
    case RECORD_FREE:
        count_free(blocks, event);
        break;
    case RECORD_FAILURE:
        count_failure(profile, event);
        break;
    case RECORD_RESERVED:
        count_reserved(profile_memory(profile, event->pool), event);
        break;
    case RECORD_RESET:
        count_reset(profile, event);
        break;
    case RECORD_FINDING:
        count_finding(profile, event);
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

void counting_finish(struct profile *profile)
{
    FOR_EACH_VALUE (struct tally, tally, &profile->tallies)
        save_peak(tally);
}
