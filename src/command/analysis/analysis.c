#include "command/analysis/analysis.h"

#include "os/units.h"

#include <stdlib.h>

uint64_t analysis_start(const struct analysis *analysis)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < analysis->profile_count; i++)
        first = smaller(first, analysis->profiles[i].start);
    return first;
}

void analysis_clear(struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->profile_count; i++)
        profile_clear(&analysis->profiles[i]);
    free(analysis->profiles);
    symbols_clear(&analysis->symbols);
}
