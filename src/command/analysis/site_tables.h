#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* The tables of failures, of each memory's peak, of leaks and of churn. */
json_t *site_tables_of(struct analysis *analysis, struct profile *profile);
