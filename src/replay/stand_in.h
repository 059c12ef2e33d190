/* The driver that a replay runs on: cards that have a size and addresses, and no memory behind
 * them. It is for one thread. */
#pragma once

#include "replay/card.h"

/* What the caller sets ahead of a call into the heap. */
struct stand_in {
    CUcontext current;
    bool busy;

    /* Where the real driver put this allocation, or 0. Which small blocks share a chunk decides
     * what the heap may keep, and only the real driver knows that. */
    uintptr_t address;
};

extern struct stand_in stand_in;

/* Makes it the driver of src/driver/. */
void stand_in_install(void);

/* The program's calls that the heap passes on. */
CUresult stand_in_free_async(CUdeviceptr address, CUstream stream);
CUresult stand_in_destroy(uintptr_t context);
