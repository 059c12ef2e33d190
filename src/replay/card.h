/* The stand-in's allocator, in its current context. It packs small blocks into chunks, as the
 * driver does. */
#pragma once

#include "replay/stand_in.h"

/* 0 if it doesn't fit. Only what is `on_card` takes room there. */
uintptr_t card_allocate(size_t size, bool on_card);

/* Returns false for an address at which nothing starts. */
bool card_free(uintptr_t address);
void card_free_all(CUcontext context);

size_t card_used(int device);
