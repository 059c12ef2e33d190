/* Explains what NVML charges to a process on one device.
 *
 * The rest is NVML's figure less the driver's memory that the trace shows. Where it rises while a
 * context is created, that is the context's. Where it rises during a slow call, it is code, or
 * memory that the driver needs for it. What is left is unexplained. */
#pragma once

#include "command/analysis/profile.h"

enum part_kind { PART_LIVE, PART_IDLE, PART_CONTEXTS, PART_CODE, PART_UNEXPLAINED, PART_UNCHARGED };

struct part {
    enum part_kind kind;
    const struct memory *memory; /* of live and idle bytes */
    uint64_t bytes;
};

struct ledger {
    int device;
    bool is_at_highest;
    uint64_t sample_time, rest, contexts, code;
    struct timeline timeline; /* NVML's figure as reserved, and what is explained as live */

    /* At NVML's highest figure. Without any PART_UNCHARGED, the parts add up to that. */
    uint64_t highest, highest_time, traced, unexplained;
    struct part *parts;
    size_t part_count;
};

void ledger_note_charge(struct profile *profile, const struct trace_event *event);

/* Follows an inner pool's claim of blocks, since a sample may have come just before it. */
void ledger_note_claim(struct profile *profile);

/* Whether so much is unexplained that a leak could hide in it. */
bool ledger_has_a_gap(const struct ledger *ledger);

void ledgers_clear(struct dictionary *ledgers);
