/* A profile's tallies, and every change of their live bytes. */
#pragma once

#include "command/analysis/profile.h"

struct traced_context {
    struct tally *tallies;
    bool was_reset;
};

struct tally *tallies_of_stack(struct profile *profile, uint64_t pool, uint64_t stack);

/* Adds to a total, whose bytes stop at the most that they can be. */
void total_add(struct total *total, struct total amount);

/* The caller has made sure that the memory's live bytes can't overflow. */
void tallies_add_block(struct profile *profile, struct symbols *symbols, struct tally *tally,
                       uint64_t size);
void tallies_subtract(struct profile *profile, struct tally *tally, struct total amount);

/* Takes a live block from its stack's tally, and returns the one that has it for the inner pool. */
struct tally *tallies_lend(struct profile *profile, struct tally *tally, uint64_t size,
                           struct memory *inner);

void tallies_set_reserved(struct profile *profile, struct memory *memory, uint64_t bytes);

/* Call it after the last event, to complete each tally's figures at the moments. */
void tallies_finish(struct profile *profile);
