/* Keeps a slip from writing over a user's file. In `--html *.trace` the first trace is taken for
 * the output, and its recording may have taken days. */
#pragma once

#include "cupool/status.h"

/* An output may replace only an empty file, or one that has the `mark` of its kind near the start.
 * A NULL `path` passes. */
cupool_status outputs_check(const char *flag, const char *path, const char *mark);
