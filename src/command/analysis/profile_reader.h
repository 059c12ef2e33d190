/* Builds a profile in one pass over a trace. */
#pragma once

#include "command/analysis/profile.h"

/* Whether or not it succeeds, the caller clears the profile, and keeps `symbols` until then.
 * `history` is NULL, or a new one, which the profile fills and owns. */
cupool_status profile_read(struct profile *profile, FILE *file, const char *path,
                           struct symbols *symbols, const struct interval *interval,
                           struct history *history);
