#include "heap/ghosts.h"

#include "heap/clock.h"
#include "os/units.h"

#include <stdlib.h>
#include <utlist.h>

enum { MOST_GHOSTS = 4096 };

struct ghost {
    struct bin_item item; /* first, so that the two convert */
    struct ghost *prev, *next;
    uint64_t went_at;
    enum miss_reason why_it_went;
};

static void forget(struct ghosts *ghosts, struct ghost *ghost)
{
    bins_remove(&ghosts->by_size, &ghost->item);
    DL_DELETE(ghosts->by_age, ghost);
    ghosts->count--;
    free(ghost);
}

void ghosts_add(struct ghosts *ghosts, size_t size, enum miss_reason why_it_went)
{
    if (ghosts->count == MOST_GHOSTS)
        forget(ghosts, ghosts->by_age);
    struct ghost *ghost = malloc(sizeof *ghost);
    if (!ghost)
        return;
    *ghost = (struct ghost){.item.size = smaller(size, POOL_SIZE_LIMIT - 1),
                            .went_at = clock_now(),
                            .why_it_went = why_it_went};
    bins_insert(&ghosts->by_size, &ghost->item);
    DL_APPEND(ghosts->by_age, ghost);
    ghosts->count++;
}

static bool went_since(const struct bin_item *item, const void *time)
{
    return ((const struct ghost *)item)->went_at >= *(const uint64_t *)time;
}

static struct ghost *find(const struct ghosts *ghosts, size_t least, size_t most, uint64_t since)
{
    return (struct ghost *)bins_find(&ghosts->by_size, least, most, went_since, &since);
}

struct ghost_match ghosts_take(struct ghosts *ghosts, size_t least, size_t most, uint64_t recent)
{
    struct ghost_match match = {.why_it_went = MISS_NONE};
    if (ghosts->count == 0)
        return match;
    struct ghost *ghost = find(ghosts, least, most, excess(clock_now(), recent));
    match.is_recent = ghost != NULL;
    ghost = ghost ? ghost : find(ghosts, least, most, 0);
    if (ghost) {
        match.why_it_went = ghost->why_it_went;
        forget(ghosts, ghost);
    }
    return match;
}

void ghosts_clear(struct ghosts *ghosts)
{
    while (ghosts->by_age)
        forget(ghosts, ghosts->by_age);
}
