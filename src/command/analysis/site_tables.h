#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* What was live when memory last ran out. NULL if it never did. */
json_t *site_tables_at_shortage(struct analysis *analysis, struct profile *profile);

/* What was allocated in the interval, and live at its end. NULL if none was chosen. */
json_t *site_tables_in_interval(struct analysis *analysis, struct profile *profile);

/* The tables of failures, of each memory's peak, of leaks and of churn. */
json_t *site_tables_of(struct analysis *analysis, struct profile *profile);
