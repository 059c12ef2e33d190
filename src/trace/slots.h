/* Finds the words of the thread's stack that hold its return addresses and frame pointers.
 *
 * Words that a frame hasn't written keep such values from earlier calls. So it asks the unwinder
 * where each frame ends and what it has saved, which leaves few of those leftovers to be taken for
 * true slots. A list that has one merely stops matching when it changes.
 *
 * The caller holds the mutex of stacks.c, and has had glibc load its unwinder. */
#pragma once

#include <stdint.h>

/* For a function that reads other functions' frames. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

enum { MOST_SLOTS = 1024 };

struct slot {
    const uintptr_t *word;
    uintptr_t value;
};

/* Those of up to `frame_count` frames, from the one whose frame address is `depth` outwards, in
 * rising order. Returns how many, or 0 if they can't all be found below `end`. */
unsigned slots_find(const uintptr_t *depth, const uintptr_t *end, unsigned frame_count,
                    struct slot slots[MOST_SLOTS]);
