/* Keeps a mistyped command from overwriting a user's file. In `--html *.trace` the first trace
 * becomes the output's name, and recording it may have taken days. */
#pragma once

#include "cupool/status.h"

/* Fails if `path` is a regular file with contents, unless `mark` near its start shows that the same
 * flag wrote it. With a NULL `mark`, nothing shows that. A NULL `path` passes. */
cupool_status outputs_check(const char *flag, const char *path, const char *mark);
