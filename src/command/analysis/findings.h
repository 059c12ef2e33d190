#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* What CUPOOL_CHECK found, in the order in which it did. */
json_t *findings_of(struct analysis *analysis, struct profile *profile);

const char *findings_bug_name(uint64_t bug);
