/* The minimum, mean and maximum of each figure over many JSON reports. Ranks use different devices,
 * so all the pools of one kind are taken together. A zeroed spread is empty. */
#pragma once

#include "cupool/status.h"
#include "stats/stats.h"

#include <stdio.h>

enum { SPREAD_FIGURE_COUNT = 14 };

struct spread {
    size_t reports, running, pools[KIND_COUNT];
    struct range {
        size_t count;
        double least, sum, most;
        char holder[64]; /* of the most */
    } ranges[KIND_COUNT][SPREAD_FIGURE_COUNT];
};

cupool_status spread_add(struct spread *spread, FILE *file, const char *path);
void spread_print(FILE *out, const struct spread *spread);
