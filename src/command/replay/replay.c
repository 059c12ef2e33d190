#include "command/replay/replay.h"

#include "command/reader/no_memory.h"
#include "command/replay/fake_driver.h"
#include "containers/address_map.h"
#include "containers/bins.h"
#include "gpu/captures.h"
#include "heap/heap.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct replayed_context {
    struct CUctx_st context;
    uint64_t resets;
};

struct replayed_pool {
    enum kind kind;
    unsigned flags;
    struct replayed_context *owner; /* NULL if the calls went straight to the driver */
    struct stats *recorded;         /* NULL for a kind that isn't replayed */
    bool has_own_addresses;         /* which may equal those of blocks that are replayed */
};

struct replayed_block {
    uintptr_t address;
    const struct replayed_pool *pool;
    uint64_t resets; /* of its context, when it was allocated */
};

static struct replay_result result;
static struct address_map contexts; /* pointers, by id */
static struct address_map pools;    /* pointers, by number */
static struct address_map blocks;   /* by recorded address */
static CUcontext newest_context[CARD_LIMIT];
static uint64_t now, first_thread;
static bool started;
static bool diverged; /* an address has differed from the recorded one */

/* Adds a zeroed record by pointer, so that it doesn't move when the map grows. */
static void *add_record(struct address_map *map, uint64_t key, size_t size)
{
    void **slot = address_map_add(map, key, sizeof *slot);
    return *slot = calloc(1, size);
}

static void *find_record(const struct address_map *map, uint64_t key)
{
    void **slot = address_map_find(map, key);
    return slot ? *slot : NULL;
}

static void apply_recorded_setting(struct trace_text name, struct trace_text value)
{
    for (const struct option_row *row = option_table; !started && row->name; row++) {
        char **recorded = &result.settings[row - option_table].recorded;
        if (*recorded || strlen(row->name) != name.length ||
            memcmp(row->name, name.bytes, name.length) != 0)
            continue;
        *recorded = memcpy(calloc(value.length + 1, 1), value.bytes, value.length);
        if (setenv(row->name, *recorded, false) != 0)
            no_memory_exit();
    }
}

/* `a` is the recorded run's, and `b` the replay's. */
static bool values_are_equivalent(const struct option_row *row, const char *a, const char *b)
{
    struct options *both = calloc(2, sizeof *both);
    both[0].mode = result.recorded_mode;
    both[1].mode = result.options.mode;
    option_parse(row, a, &both[0], &(struct option_fault){0});
    option_parse(row, b, &both[1], &(struct option_fault){0});
    if (row == option_table)
        result.recorded_mode = both[0].mode;
    else
        both[0].mode = both[1].mode;
    bool same = memcmp((char *)&both[0], (char *)&both[1], sizeof *both) == 0;
    free(both);
    return same;
}

static void start(void)
{
    if (started)
        return;
    started = true;
    /* A bad recorded value gives the default, as it did in the recorded run. */
    for (const struct option_row *row = option_table; row->name; row++) {
        struct setting *setting = &result.settings[row - option_table];
        setting->differs = !values_are_equivalent(row, setting->recorded, getenv(row->name));
        option_parse(row, getenv(row->name), &result.options, &(struct option_fault){0});
    }
    /* No other process is on a fake card. */
    result.options.neighbours = false;
    /* Filling and registering would touch memory that a fake card lacks, and change no count. */
    result.options.fill = FILL_NONE;
    result.options.pin = PIN_DRIVER;
    fake_driver_install();
    heap_start_replay(&result.options, &now);
}

static int compare_comparisons(const struct comparison *a, const struct comparison *b)
{
    return a->recorded.kind != b->recorded.kind ? (int)a->recorded.kind - (int)b->recorded.kind
                                                : a->recorded.device - b->recorded.device;
}

static struct comparison *comparison_for(enum kind kind, int device)
{
    struct comparison wanted = {.recorded = {.kind = kind, .device = device}};
    struct comparison *found;
    LL_SEARCH(result.comparisons, found, &wanted, compare_comparisons);
    if (found)
        return found;
    found = memcpy(malloc(sizeof *found), &wanted, sizeof wanted);
    LL_INSERT_INORDER(result.comparisons, found, compare_comparisons);
    return found;
}

static struct replayed_context *context_of(const struct trace_record *record)
{
    struct replayed_context *known = find_record(&contexts, record->pool.context);
    if (known)
        return known;
    int device = (int)record->pool.contexts_device;
    struct replayed_context *added = add_record(&contexts, record->pool.context, sizeof *added);
    added->context = (struct CUctx_st){.id = record->pool.context, .device = device};
    newest_context[device] = &added->context;
    card_set_size(device, record->pool.contexts_memory);
    return added;
}

static bool is_plausible(const struct trace_record *record)
{
    return record->pool.device < CARD_LIMIT && record->pool.contexts_device < CARD_LIMIT &&
           larger(record->pool.memory, record->pool.contexts_memory) < POOL_SIZE_LIMIT * 16 &&
           (record->pool.context == 0 || record->pool.contexts_memory > 0);
}

static void add_pool(const struct trace_record *record)
{
    struct replayed_pool *pool = add_record(&pools, pools.count + 1, sizeof *pool);
    result.had_async |=
        record->pool.kind < KIND_COUNT && kind_is_async((enum kind)record->pool.kind);
    result.had_arrays |= record->pool.kind == KIND_ARRAY;
    result.had_inner_pools |= record->pool.kind == TRACE_KIND_INNER;
    result.had_other_kinds |=
        record->pool.kind > KIND_ARRAY && record->pool.kind != TRACE_KIND_INNER;
    pool->has_own_addresses = record->pool.kind > KIND_ARRAY;
    if (record->pool.kind >= POOLED_KIND_COUNT)
        return;
    pool->kind = (enum kind)record->pool.kind;
    pool->flags = (unsigned)record->pool.flags;
    pool->owner = record->pool.context != 0 ? context_of(record) : NULL;
    pool->recorded = &comparison_for(pool->kind, record->pool.device)->recorded;
    if (pool->kind == KIND_PINNED)
        heap_set_host_memory(record->pool.memory);
}

/* The live block that the recorded run had at this address, or NULL. A reset leaves its blocks in
 * the map, since finding them would take a pass over all of it. */
static struct replayed_block *block_at(uint64_t recorded_address)
{
    struct replayed_block *block = address_map_find(&blocks, recorded_address);
    return block && block->resets == block->pool->owner->resets ? block : NULL;
}

static void free_block(uint64_t recorded_address, uint64_t free_kind)
{
    const struct replayed_block *block = block_at(recorded_address);
    if (!block)
        return;
    fake_driver.current = &block->pool->owner->context;
    if (free_kind == FREE_KIND_NOT_REUSABLE)
        heap_look_up(block->address, INTENT_IDENTIFY, &(struct extent){0});
    if (free_kind == FREE_KIND_ON_STREAM && block->pool->kind == KIND_DEVICE)
        heap_free_async(block->address, CU_STREAM_LEGACY, fake_driver_free_async);
    else
        heap_free(block->pool->kind, block->address);
    address_map_remove(&blocks, recorded_address);
}

static void allocate(const struct replayed_pool *pool, const struct trace_event *event)
{
    if (!pool->owner || !heap_serves(pool->kind, pool->flags, event->size))
        return;
    free_block(event->address, FREE_KIND_NOT_REUSABLE);
    bool was_hit = event->detail == OUTCOME_HIT;
    pool->recorded->allocations++;
    pool->recorded->hits += was_hit;

    fake_driver.current = &pool->owner->context;
    fake_driver.address = was_hit || diverged ? 0 : event->address;
    fake_driver.busy = event->detail == OUTCOME_MISS_WHILE_BUSY;
    /* Calls in a capture or a green context bypass the pools under any settings. The replay gets
     * that effect for both by opening a capture around the call. */
    bool bypasses_pools = event->detail == OUTCOME_CAPTURE || event->detail == OUTCOME_CONTEXT;
    struct capture *capture = bypasses_pools ? heap_begin_capture(NULL) : NULL;
    uintptr_t address;
    heap_allocate(pool->kind, pool->flags, event->size, &address);
    if (capture)
        capture_note_begun(capture, CUDA_ERROR_UNKNOWN);
    fake_driver.busy = false;

    diverged |= address != event->address;
    if (address == 0)
        return;
    struct replayed_block *block = address_map_add(&blocks, event->address, sizeof *block);
    *block = (struct replayed_block){address, pool, pool->owner->resets};
}

static void reset(struct replayed_context *owner)
{
    if (!owner)
        return;
    heap_destroy_context(&owner->context, fake_driver_destroy);
    owner->resets++;
}

static void flush(const struct trace_event *event)
{
    if (event->detail == FLUSH_OUT_OF_MEMORY) {
        heap_flush_and_suspend_caching();
        heap_resume_caching();
    } else if (event->detail == FLUSH_TRIM) {
        heap_trim();
    } else if (event->detail == FLUSH_DUE) {
        heap_release_due();
    } else if (event->detail == FLUSH_QUERY) {
        if (event->device >= 0 && event->device < CARD_LIMIT && newest_context[event->device])
            fake_driver.current = newest_context[event->device];
        heap_prepare_memory_query();
    }
}

static void play(enum record_type type, const struct trace_event *event)
{
    bool ticks = event->time / HEAP_TICK != now / HEAP_TICK && result.options.decay != NEVER;
    now = event->time;
    if (ticks)
        heap_release_due();
    struct replayed_pool *pool = find_record(&pools, event->pool);
    if (pool && pool->has_own_addresses)
        return;
    if (type == RECORD_ALLOCATE || type == RECORD_FREE) {
        first_thread = first_thread ? first_thread : event->thread;
        result.had_threads |= event->thread != first_thread;
    }

    struct stats *recorded = pool ? pool->recorded : NULL;
    if (type == RECORD_ALLOCATE && recorded)
        allocate(pool, event);
    else if (type == RECORD_FREE)
        free_block(event->address, event->detail);
    else if (type == RECORD_FAILURE && recorded)
        recorded->failures++;
    else if (type == RECORD_RESERVED && recorded)
        recorded->peak_reserved_bytes = larger(recorded->peak_reserved_bytes, event->size);
    else if (type == RECORD_RESET)
        reset(find_record(&contexts, event->context));
    else if (type == RECORD_EXPORT && block_at(event->address))
        heap_look_up(block_at(event->address)->address,
                     event->detail == EXPORT_ALTERED ? INTENT_ALTER : INTENT_IDENTIFY,
                     &(struct extent){0});
    else if (type == RECORD_FLUSH)
        flush(event);
    else if (type == RECORD_FORK)
        heap_forked();
}

cupool_status replay_trace(struct reader *reader, const struct replay_result **out)
{
    result.settings = calloc(options_count(), sizeof *result.settings);
    for (struct trace_record record; !result.was_condensed && reader_next(reader, &record);) {
        if (record.type == RECORD_BATCH) {
            result.was_condensed = true;
            result.condensed_at = record.event.time;
        } else if (record.type == RECORD_SETTING) {
            apply_recorded_setting(record.setting.name, record.setting.value);
        } else if (record.type == RECORD_POOL && !is_plausible(&record)) {
            reader_refuse(reader, "a pool is on no possible device");
        } else if (record.type == RECORD_POOL) {
            start();
            add_pool(&record);
        } else if (record.type >= RECORD_ALLOCATE) {
            start();
            play(record.type, &record.event);
        }
    }
    if (reader_state(reader) == TRACE_REFUSED)
        return CUPOOL_ERROR_FILE;

    start();
    size_t count;
    struct stats *list = heap_stats(&count);
    for (size_t i = 0; i < count; i++)
        comparison_for(list[i].kind, list[i].device)->replayed = list[i];
    free(list);
    *out = &result;
    return CUPOOL_OK;
}
