/* Which managed blocks are worth keeping.
 *
 * A reused block's pages are where its last owner left them. That saves nearly all the cost if one
 * side alone uses it. If both do, they have to move back, and up to 4 MiB that is slower than
 * making new ones: by a factor of two at 1 MiB.
 *
 * The driver doesn't tell who has touched a block, but the GPU takes a launch to do so and the CPU
 * a page fault, a major one if the page comes from the GPU. So for a second after a major fault, a
 * small block goes back to the driver if the process has had a launch and any fault since it was
 * handed out. A wrong guess costs what the bare driver costs. */
#pragma once

#include "heap/state.h"

/* Both do nothing for other kinds. The second returns whether it has marked the block for a single
 * use. */
void managed_hand_out(struct block *block);
bool managed_take_back(struct block *block);
