/* The traces that one report covers, and the options that shape it. */
#pragma once

#include "command/analysis/profile.h"

struct analysis {
    struct symbols symbols;
    struct profile *profiles;
    size_t profile_count;
    size_t top;        /* the most rows in a table of sites */
    bool by_stack;     /* a row for each stack, and not for each site */
    bool omits_source; /* from the page */
};

/* When the first of the traces started, in nanoseconds since 1970. */
uint64_t analysis_start(const struct analysis *analysis);

void analysis_clear(struct analysis *analysis);
