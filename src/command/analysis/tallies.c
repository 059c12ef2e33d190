#include "command/analysis/tallies.h"

#include "os/units.h"

void total_add(struct total *total, struct total amount)
{
    if (__builtin_add_overflow(total->bytes, amount.bytes, &total->bytes))
        total->bytes = UINT64_MAX;
    total->count += amount.count;
}

static struct tally *tally_of(struct profile *profile, struct tally wanted)
{
    uint64_t key[] = {wanted.pool << 1 | wanted.is_in_interval, wanted.stack,
                      (uintptr_t)wanted.backs};
    struct tally *tally = dictionary_at(&profile->tallies, key, sizeof key, sizeof *tally);
    if (!tally->memory) {
        const struct traced_pool *pool = &profile->pools[wanted.pool - 1];
        *tally = wanted;
        tally->memory = pool->memory;
        tally->context = pool->context;
        tally->next_of_memory = pool->memory->tallies;
        tally->next_of_context = pool->context->tallies;
        pool->memory->tallies = pool->context->tallies = tally;
    }
    return tally;
}

struct tally *tallies_of_stack(struct profile *profile, uint64_t pool, uint64_t stack)
{
    bool is_in_interval = interval_is_open(&profile->interval);
    return tally_of(profile,
                    (struct tally){.pool = pool, .stack = stack, .is_in_interval = is_in_interval});
}

static void record_level(const struct profile *profile, struct memory *memory)
{
    timeline_add(&memory->timeline,
                 (struct level){profile->duration, memory->live.bytes, memory->reserved_bytes});
}

/* Call it before a tally's live bytes change. If a moment has come since the last call, the present
 * value is what the tally held at that moment. */
static void save_moments(const struct profile *profile, struct tally *tally)
{
    const uint64_t moments[MOMENT_COUNT] = {[MOMENT_PEAK] = tally->memory->peaks,
                                            [MOMENT_SHORTAGE] = profile->shortage.count,
                                            [MOMENT_INTERVAL] = profile->interval.ends};
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        if (tally->moments_seen[moment] != moments[moment])
            tally->at[moment] = tally->live;
        tally->moments_seen[moment] = moments[moment];
    }
}

void tallies_set_reserved(struct profile *profile, struct memory *memory, uint64_t bytes)
{
    if (bytes > memory->reserved_bytes) {
        memory->growth_time = profile->duration;
        memory->live_at_growth = memory->live.bytes;
    }
    memory->reserved_bytes = bytes;
    memory->peak_reserved_bytes = larger(memory->peak_reserved_bytes, bytes);
    record_level(profile, memory);
}

/* By site and not by stack, since one line may be reached in many ways. */
static void add_to_trend(struct profile *profile, struct symbols *symbols, struct tally *tally,
                         uint64_t size)
{
    if (!tally->site_trend) {
        const struct site *site = sites_find(symbols, profile_stack(profile, tally));
        tally->site_trend = dictionary_at_pair(&profile->site_trends, (uintptr_t)tally->memory,
                                               (uintptr_t)site, sizeof *tally->site_trend);
        tally->next_of_site = tally->site_trend->tallies;
        tally->site_trend->tallies = tally;
    }
    trend_add(&tally->site_trend->trend, size, &profile->progress);
    stack_level_note_allocation(&tally->level, tally->live.bytes, profile->progress.allocations);
}

void tallies_add_block(struct profile *profile, struct symbols *symbols, struct tally *tally,
                       uint64_t size)
{
    struct memory *memory = tally->memory;
    struct total block = {size, 1};
    save_moments(profile, tally);
    add_to_trend(profile, symbols, tally, size);
    total_add(&tally->live, block);
    total_add(&tally->allocated, block);
    total_add(&memory->live, block);
    total_add(&memory->allocated, block);
    if (memory->live.bytes > memory->peak_bytes) {
        memory->peak_bytes = memory->live.bytes;
        memory->peak_time = profile->duration;
        memory->peaks++;
    }
    record_level(profile, memory);
}

static void take_from(const struct profile *profile, struct tally *tally, struct total amount)
{
    save_moments(profile, tally);
    if (tally->site_trend) {
        struct trend *trend = &tally->site_trend->trend;
        trend_subtract(trend, amount.bytes);
        stack_level_note_free(&tally->level, tally->live.bytes, trend->last.allocations);
    }
    tally->live.bytes -= amount.bytes;
    tally->live.count -= amount.count;
}

void tallies_subtract(struct profile *profile, struct tally *tally, struct total amount)
{
    take_from(profile, tally, amount);
    tally->memory->live.bytes -= amount.bytes;
    tally->memory->live.count -= amount.count;
    record_level(profile, tally->memory);
    if (tally->backs) {
        tally->memory->lent.bytes -= amount.bytes;
        tally->memory->lent.count -= amount.count;
        tallies_set_reserved(profile, tally->backs, tally->backs->reserved_bytes - amount.bytes);
    }
}

struct tally *tallies_lend(struct profile *profile, struct tally *tally, uint64_t size,
                           struct memory *inner)
{
    struct memory *memory = tally->memory;
    struct tally *lent = tally_of(profile, (struct tally){.pool = tally->pool, .backs = inner});
    take_from(profile, tally, (struct total){size, 1});
    save_moments(profile, lent);
    total_add(&lent->live, (struct total){size, 1});
    total_add(&memory->lent, (struct total){size, 1});
    tallies_set_reserved(profile, inner, inner->reserved_bytes + size);
    /* The block made its peak just before the pool claimed it. */
    memory->peaks += memory->live.bytes == memory->peak_bytes;
    return lent;
}

void tallies_finish(struct profile *profile)
{
    FOR_EACH_VALUE (struct tally, tally, &profile->tallies)
        save_moments(profile, tally);
}
