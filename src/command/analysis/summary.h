#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* A table with a row for each memory of each process. */
json_t *summary_of(const struct analysis *analysis);
