/* What the heap holds of a GPU, and its answers to the neighbours that ask (gpu/neighbours.h). */
#pragma once

#include "gpu/devices.h"

/* What a flush would give the card, from the program's pools and from resources. The thread caches
 * have to be flushed first. */
size_t sharing_idle_bytes(const struct device *device);

/* Lets the neighbours know of this process, which has to answer from then on. */
void sharing_join(const struct device *device);

/* Answers what has been asked about each device. If memory is wanted, the device's accounts stop
 * keeping any, and `release_due` is to give back what it can. */
void sharing_answer_unlocking(void (*release_due_unlocking)(const struct device *device));

/* Lets the accounts keep memory again, once the neighbour has had time to take what it needs. */
void sharing_resume_caching(void);
