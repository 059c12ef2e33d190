/* Writes CUPOOL_CHECK's pattern, and reads it back: with the CPU in pinned memory, and with the GPU
 * in the rest. Both need the turn, and may unlock. Where they can't do their work they say so, once
 * for a context, since silence must mean that nothing was wrong. */
#pragma once

#include "heap/checked.h"

bool pattern_write(const struct pool *pool, struct range range);

/* The first address that has lost it, or the range's end. */
uintptr_t pattern_find_damage(const struct pool *pool, struct range range);
