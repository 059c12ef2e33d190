#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* The sites whose live bytes keep rising, by how much they grew. NULL if there is none. */
json_t *growth_table_of(struct analysis *analysis, struct profile *profile);
