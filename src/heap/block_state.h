/* What a block is, and where it is in its life. docs/internals.md has a diagram. */
#pragma once

#include <stdbool.h>

enum block_role {
    ROLE_WHOLE,     /* one driver allocation, handed out as one */
    ROLE_SLAB,      /* one driver allocation, carved up; it is live while it is being carved */
    ROLE_SUB_BLOCK, /* part of a slab; it is never idle, since it merges back into the slab */
};

enum block_state {
    BLOCK_NEW,       /* not counted yet */
    BLOCK_LIVE,      /* the program has it */
    BLOCK_FREEING,   /* the program's free is under way, and may yet fail */
    BLOCK_CACHED,    /* in a thread cache, which alone knows whether the program has it */
    BLOCK_PENDING,   /* freed, but the GPU may still use it */
    BLOCK_IDLE,      /* ready to be handed out */
    BLOCK_RELEASING, /* cupool is giving it back to the driver */
    BLOCK_GONE,      /* back with the driver, or in its slab */
    BLOCK_LOST,      /* the driver took it away, as at a reset */
    BLOCK_STATE_COUNT
};

/* Whether it has a record that is counted. */
static inline bool state_is_held(enum block_state state)
{
    return state != BLOCK_NEW && state != BLOCK_GONE && state != BLOCK_LOST;
}

/* Whether the program has it, as far as the report is concerned. */
static inline bool state_is_live(enum block_state state)
{
    return state == BLOCK_LIVE || state == BLOCK_FREEING;
}

/* Whether the program may have it, so that a flush can't count on giving it back. */
static inline bool state_is_busy(enum block_state state)
{
    return state_is_live(state) || state == BLOCK_CACHED;
}
