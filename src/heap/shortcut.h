/* Allocation and free within the calling thread's lane (lanes.h). Both are entered and left without
 * the heap's lock, and a warm pair never takes it. */
#pragma once

#include "heap/state.h"

enum shortcut {
    SHORTCUT_TAKEN,
    SHORTCUT_CLOSED, /* the call is the heap's to serve */
    SHORTCUT_HUNGRY, /* an allocation too, but with a further block and none of the lane's */
    SHORTCUT_WAITED, /* a free too, but the GPU is done with the block */
};

enum shortcut shortcut_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address);
enum shortcut shortcut_free(enum kind kind, uintptr_t address);
