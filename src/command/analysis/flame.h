#pragma once

#include "command/analysis/document.h"

/* The call tree of what a memory held at its peak, as a list of [parent's index, name, location,
 * role, bytes, blocks]. The root is first, and a parent comes before its children. */
json_t *flame_of(struct symbols *symbols, const struct profile *profile,
                 const struct memory *memory);
