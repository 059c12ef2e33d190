/* What the heap holds of a GPU, and its answers to the neighbours that ask (gpu/neighbours.h). */
#pragma once

#include "gpu/devices.h"

/* What a flush would give the card, from the program's pools and from resources. The thread caches
 * have to be flushed first. */
size_t sharing_idle_bytes(const struct device *device);

/* What the card loses to those pools and to the stream-ordered one, live or idle. */
size_t sharing_held_bytes(const struct device *device);

/* Lets the neighbours know of this process, which has to answer from then on. */
void sharing_join(const struct device *device);

typedef void release_due(const struct device *device);

/* Answers what has been asked about each device. If memory is wanted, the device's accounts keep
 * none for a moment, and `release_unlocking` is to give back what it can. Call it after each ring
 * of the board, at each tick, and by the time that it returns. */
uint64_t sharing_answer_unlocking(release_due *release_unlocking);
