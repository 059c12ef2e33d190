#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* The most that any one site has grown by. */
uint64_t growth_table_most(const struct profile *profile);

/* The sites whose live bytes rose steadily, first those that still do, by how much they grew. NULL
 * if there is nothing to say. */
json_t *growth_table_of(struct analysis *analysis, struct profile *profile);
