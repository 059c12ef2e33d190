#include "command/analysis/series.h"

#include "command/analysis/storage.h"

#include <stdlib.h>

/* The share that a stack needs starts at 1/2^SHARE_BITS. It doubles DOUBLINGS times while as many
 * paths are added as were free. */
enum { SHARE_BITS = 12, DOUBLINGS = 8 };

static bool earns_a_series(const struct series_table *table, const struct tally *tally)
{
    if (table->path_count < table->free_count || tally->backs)
        return true;
    size_t doublings = (table->path_count - table->free_count) * DOUBLINGS / table->free_count;
    return doublings < SHARE_BITS &&
           tally->live.bytes > tally->memory->peak_bytes >> (SHARE_BITS - doublings);
}

static const struct series *find(struct series_table *table, struct series wanted, bool may_add)
{
    const void *key[] = {wanted.memory, wanted.site, wanted.box};
    struct series *series = dictionary_find(&table->index, (void *)key, sizeof key);
    if (series || !may_add)
        return series;
    series = dictionary_at(&table->index, (void *)key, sizeof key, sizeof *series);
    *series = wanted;
    series->number = (uint32_t)table->count;
    table->path_count += wanted.box != NULL;
    APPEND(table->items, table->count, series);
    return series;
}

static const struct series *shared_series(struct series_table *table, const struct memory *memory,
                                          const struct site *site)
{
    bool has_room = table->count - table->path_count < table->free_count;
    const struct series *series =
        find(table, (struct series){.memory = memory, .site = site}, has_room);
    if (series)
        return series;
    dictionary_at_pair(&table->partial_sites, (uintptr_t)memory, (uintptr_t)site, 0);
    return find(table, (struct series){.memory = memory}, true);
}

const struct series *series_of(struct series_table *table, struct symbols *symbols,
                               const struct profile *profile, struct tally *tally)
{
    if (tally->series && tally->series->box)
        return tally->series;
    bool may_add = earns_a_series(table, tally);
    if (tally->series && !may_add)
        return tally->series;

    struct stack *stack = profile_stack(profile, tally);
    struct series own = {.memory = tally->memory,
                         .site = sites_find(symbols, stack),
                         .box = flame_box(&table->boxes, symbols, stack, may_add)};
    const struct series *series = own.box ? find(table, own, may_add) : NULL;
    return tally->series = series ? series : shared_series(table, own.memory, own.site);
}

bool series_site_is_partial(const struct series_table *table, const struct series *series)
{
    uint64_t key[] = {(uintptr_t)series->memory, (uintptr_t)series->site};
    return dictionary_find(&table->partial_sites, key, sizeof key);
}

void series_table_clear(struct series_table *table)
{
    free(table->items);
    dictionary_clear(&table->index);
    dictionary_clear(&table->boxes);
    dictionary_clear(&table->partial_sites);
}
