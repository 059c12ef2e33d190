/* How each event changes a profile. */
#pragma once

#include "command/analysis/profile.h"
#include "containers/address_map.h"

struct traced_context {
    struct tally *tallies;
    bool was_reset;
};

/* Returns false if the event makes more bytes live than there are addresses. `blocks` starts empty,
 * and holds the live blocks from one call to the next. */
bool counting_apply(struct profile *profile, struct address_map *blocks, enum record_type type,
                    const struct trace_event *event);

/* Call it after the last event, to complete each tally's figure at the peak. */
void counting_finish(struct profile *profile);
