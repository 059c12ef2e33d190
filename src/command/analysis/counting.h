/* How each event changes a profile. */
#pragma once

#include "command/analysis/profile.h"
#include "command/analysis/unclaimed.h"

/* What is needed only while a trace is being read. Set the first two members. */
struct counting {
    struct profile *profile;
    struct symbols *symbols;
    struct address_map shared_blocks;
    struct dictionary own_blocks;
    struct unclaimed unclaimed;
    bool has_inner_pool; /* until then, no block is listed as unclaimed by its own address */
};

/* Follows the creation of each memory. */
void counting_add_memory(struct counting *counting, struct memory *memory);

/* Returns false if the event makes more bytes live than there are addresses. */
bool counting_apply(struct counting *counting, enum record_type type,
                    const struct trace_event *event);

/* Completes the profile after the last event, and frees the rest. */
void counting_finish(struct counting *counting);
