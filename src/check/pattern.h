/* Writes the check's pattern, and reads it back: with the CPU in host memory, and with the GPU in
 * the rest. The caller has claimed the records. Where it can't do its work it says so, once for a
 * context, since silence must mean that nothing was wrong. */
#pragma once

#include "containers/range_map.h"
#include "gpu/contexts.h"
#include "stats/stats.h"

bool pattern_write_unlocking(struct context *context, enum kind kind, struct range range);

/* The first address of a written range that has lost the pattern, or the range's end. */
uintptr_t pattern_find_damage_unlocking(struct context *context, enum kind kind,
                                        struct range range);

void pattern_forget(const struct context *context);
