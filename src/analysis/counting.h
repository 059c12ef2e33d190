/* How each event changes a profile. */
#pragma once

#include "analysis/live_blocks.h"
#include "analysis/profile.h"

struct traced_context {
    struct tally *tallies;
    bool was_reset;
};

/* False if the event makes more bytes live than there are addresses. */
bool counting_apply(struct profile *profile, struct live_blocks *blocks, enum record_type type,
                    const struct trace_event *event);

void counting_finish(struct profile *profile);
