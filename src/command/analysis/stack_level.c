#include "command/analysis/stack_level.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>

enum { FLOOR_LIMIT = 16 };

struct stack_floor {
    uint64_t moment, bytes;
};

/* Drops the floor that leaves the shortest gap. */
static void thin_out(struct stack_level *level)
{
    struct stack_floor *floors = level->floors;
    size_t drop = 1;
    for (size_t i = 2; i + 1 < level->floor_count; i++)
        if (floors[i + 1].moment - floors[i - 1].moment <
            floors[drop + 1].moment - floors[drop - 1].moment)
            drop = i;
    level->floor_count--;
    memmove(&floors[drop], &floors[drop + 1], (level->floor_count - drop) * sizeof *floors);
}

void stack_level_note_allocation(struct stack_level *level, uint64_t live, uint64_t now)
{
    while (level->floor_count > 0 && level->floors[level->floor_count - 1].bytes >= live)
        level->floor_count--;
    if (level->floor_count == FLOOR_LIMIT)
        thin_out(level);
    /* Most stacks come back to nothing all the time, and need no array for that. */
    if (live == 0)
        level->last_empty = now;
    else
        APPEND(level->floors, level->floor_count, (struct stack_floor){now, live});
}

void stack_level_note_free(struct stack_level *level, uint64_t live, uint64_t site_last)
{
    if (level->site_last != site_last)
        level->live_then = live;
    level->site_last = site_last;
}

uint64_t stack_level_kept(const struct stack_level *level, uint64_t live, uint64_t site_last,
                          uint64_t moment)
{
    if (moment <= level->last_empty)
        return 0;
    uint64_t at_end = level->site_last == site_last ? level->live_then : live;
    for (size_t i = 0; i < level->floor_count; i++)
        if (level->floors[i].moment >= moment)
            return smaller(level->floors[i].bytes, at_end);
    return at_end;
}

void stack_level_clear(struct stack_level *level)
{
    free(level->floors);
}
