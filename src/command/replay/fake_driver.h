/* The CUDA driver that a replay runs on. It allocates from the cards of card.h, and runs no work.
 * It is for one thread. */
#pragma once

#include "command/replay/card.h"

/* What the caller sets ahead of a call into the heap. */
struct fake_driver {
    CUcontext current;
    bool busy; /* events read as not ready */

    /* The address that the real driver gave the next allocation, or 0. Which small blocks share a
     * chunk decides what the heap may keep, so the replay copies the real placement. */
    uintptr_t address;
};

extern struct fake_driver fake_driver;

/* Sends every call of src/driver/ to the fake driver. */
void fake_driver_install(void);

/* In place of cuMemFreeAsync, for the heap to pass a call on to. */
CUresult fake_driver_free_async(CUdeviceptr address, CUstream stream);

/* In place of cuCtxDestroy, for the heap to pass a call on to. */
CUresult fake_driver_destroy(uintptr_t context);
