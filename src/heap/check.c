#include "heap/check.h"

#include "driver/events.h"
#include "heap/captures.h"
#include "heap/findings.h"
#include "heap/pattern.h"
#include "heap/slabs.h"

#define LARGEST_GUARD (64 * KIB)
/* Poison brings managed pages to the GPU, even those that the program never touched. */
#define MOST_MANAGED_POISON (16 * MIB)
/* At exit, a kernel may never end. */
#define PATIENCE (2 * SECOND)

static bool take_turn_for(const struct pool *pool)
{
    return is_checked(pool) && checked_take_turn();
}

static struct range range_of(const struct block *block)
{
    return (struct range){block->address, block->address + size_of(block)};
}

static struct range guard_of(const struct checked *record)
{
    return (struct range){record->address + record->size, record->held.end};
}

static bool is_empty(struct range range)
{
    return range.start >= range.end;
}

/* May unlock. */
static void paint(struct checked *record, struct range range)
{
    record->intact = pattern_write(record->pool, range) ? range : (struct range){0};
}

static void report(const struct checked *record, enum bug bug, size_t offset, const char *when)
{
    struct subject subject = {record->pool->account, record->pool, record->address, record->size};
    findings_report(&(struct finding){bug, subject, offset, record->allocated, record->freed},
                    when);
}

/* Looks at what lies below `end`. A damaged block is reported once. May unlock. */
static void inspect(struct checked *record, uintptr_t end, const char *when)
{
    struct range range = {record->intact.start, smaller(record->intact.end, end)};
    uintptr_t damage = is_empty(range) ? range.end : pattern_find_damage(record->pool, range);
    if (damage == range.end)
        return;
    record->intact = (struct range){0};
    report(record, record->is_freed ? BUG_WRITE_AFTER_FREE : BUG_OVERRUN, damage - record->address,
           when);
}

/* Any other is of memory that the driver has taken back, maybe out of cupool's sight. */
static bool is_idle_in(const struct checked *record, const struct pool *pool)
{
    return record->is_freed && record->pool == pool;
}

/* A piece is cut from the low end of what is free, so the rest of a freed one stays watched.
 * Returns whether `guard` holds the pattern already. May unlock. */
static bool make_way_for(const struct block *block, struct range guard)
{
    struct range range = range_of(block);
    bool painted = false;
    for (struct checked *old; (old = checked_overlapping(range));) {
        bool idle = is_idle_in(old, block->pool);
        if (idle)
            inspect(old, range.end, "when the memory was reused");
        painted |= idle && old->intact.start <= guard.start && guard.end <= old->intact.end;
        if (idle && old->intact.end > range.end)
            old->held.start = old->intact.start = range.end;
        else
            checked_drop(old);
    }
    return painted;
}

void check_allocation(const struct block *block)
{
    if (!take_turn_for(block->pool))
        return;
    size_t size = size_asked(block);
    struct checked wanted = {
        .pool = block->pool,
        .address = block->address,
        .size = size,
        .held = {block->address, block->address + smaller(size_of(block), size + LARGEST_GUARD)},
        .allocated = stacks_current()};
    wanted.intact = guard_of(&wanted);
    bool painted = make_way_for(block, wanted.intact);
    struct checked *record = checked_add(wanted);
    if (record && !painted)
        paint(record, record->intact);
    checked_end_turn();
}

void check_guard(const struct block *block)
{
    if (!take_turn_for(block->pool))
        return;
    struct checked *record = checked_at(block->address);
    if (record) {
        inspect(record, UINTPTR_MAX, "at its free");
        /* The free may give the memory to the driver. */
        record->had_guard = !is_empty(record->intact);
        record->intact = (struct range){0};
        record->is_freed = true;
        record->freed = stacks_current();
    }
    checked_end_turn();
}

void check_failed_free(const struct pool *pool, uintptr_t address)
{
    if (!take_turn_for(pool))
        return;
    struct checked *record = checked_at(address);
    if (record && record->is_freed) {
        record->intact = record->had_guard ? guard_of(record) : (struct range){0};
        record->is_freed = false;
        record->freed = NULL;
    }
    checked_end_turn();
}

void check_poison(const struct block *block)
{
    /* Another process may still be reading an exported block, or pages from before a fork. */
    if (!heap.checking || block->intents & 1U << INTENT_ALTER ||
        (block->role == PIECE && !slabs_may_reuse(block)) || !take_turn_for(block->pool))
        return;
    struct checked *record = checked_at(block->address);
    uintptr_t end =
        block->pool->kind == KIND_MANAGED ? block->address + MOST_MANAGED_POISON : UINTPTR_MAX;
    if (record)
        paint(record, (struct range){record->address, smaller(record->held.end, end)});
    checked_end_turn();
}

void check_refused_free(uintptr_t address, enum kind kind)
{
    if (!checked_take_turn())
        return;
    const struct checked *record = checked_at(address);
    if (record && record->is_freed && (record->pool->kind == KIND_PINNED) == (kind == KIND_PINNED))
        report(record, BUG_DOUBLE_FREE, 0, "at the second free");
    checked_end_turn();
}

/* The records stay, to name a double free. It goes as deep as their tree. May unlock. */
static void stop_watching(const struct pool *pool, struct range range) // NOLINT(misc-no-recursion)
{
    struct checked *record = checked_overlapping(range);
    if (!record)
        return;
    if (is_idle_in(record, pool))
        inspect(record, UINTPTR_MAX, "when the memory went back to the driver");
    record->intact = (struct range){0};
    struct range held = record->held;
    stop_watching(pool, (struct range){range.start, held.start});
    stop_watching(pool, (struct range){held.end, range.end});
}

void check_release(const struct block *block)
{
    if (!take_turn_for(block->pool))
        return;
    stop_watching(block->pool, range_of(block));
    checked_end_turn();
}

/* May unlock. */
static void let_work_finish(const struct context *context)
{
    if (!driver_can_poll() || !captures_unlock_to_wait())
        return;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + PATIENCE;
    while (driver_activity(context->handle) == ACTIVITY_BUSY &&
           read_clock(CLOCK_MONOTONIC) < deadline)
        continue;
    captures_lock_after_wait();
}

void check_context(struct context *context)
{
    if (!context->checked)
        return;
    /* In a signal handler, the thread may be within the driver already. */
    if (!checked_is_own_turn())
        let_work_finish(context);
    if (!checked_take_turn())
        return;
    struct checked *record;
    DL_FOREACH (context->checked, record)
        inspect(record, UINTPTR_MAX, heap.exiting ? "at exit" : "at its context's teardown");
    checked_end_turn();
}

void check_forget(struct context *context)
{
    while (context->checked)
        checked_drop(context->checked);
}
