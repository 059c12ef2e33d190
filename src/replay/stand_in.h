/* The driver that a replay runs on: cards that have a size and addresses, and no memory behind
 * them. It is for one thread. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { STAND_IN_DEVICES = 256 };

struct CUctx_st {
    uint64_t id;
    int device;
    struct allocation *allocations; /* card.c's */
};

/* What the caller sets ahead of a call into the heap. */
struct stand_in {
    size_t memory[STAND_IN_DEVICES];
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
