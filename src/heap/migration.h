/* Which managed blocks are worth keeping.
 *
 * A reused block's pages are where its last owner left them. That saves nearly all the cost if only
 * the GPU or only the CPU uses it. If both do, the pages have to migrate back, and for a block of
 * about 1 MiB that is slower than making new ones.
 *
 * The driver doesn't tell who has touched a block, so this guesses. The GPU needs a launch to touch
 * one, and the CPU a page fault: a major one if the page comes from the GPU. So for a second after
 * a major fault, such a block goes back to the driver if the process has had a launch and any fault
 * since it was handed out. A wrong guess costs what the bare driver costs. */
#pragma once

#include "heap/pool.h"

void migration_note_allocation(struct block *block);

/* Whether the pages of a block that is being freed have probably migrated. */
bool migration_is_likely(const struct block *block);
