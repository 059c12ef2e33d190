/* The GPUs of a replay. A card has a size and hands out addresses, with no memory behind them. It
 * packs small blocks into chunks, as the driver does. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { CARD_LIMIT = 256 };

struct CUctx_st {
    uint64_t id;
    int device;
    struct allocation *allocations; /* only card.c uses it */
};

/* Only the first call for a device counts. */
void card_set_size(int device, size_t size);

size_t card_size(int device);
size_t card_used(int device);

/* Returns the block's address, or 0 if it doesn't fit. It takes room on the card only if `on_card`.
 * A block that fits goes at `*preferred` if that is not 0 and is vacant, and `*preferred` is then
 * cleared either way. */
uintptr_t card_allocate(CUcontext context, size_t size, bool on_card, uintptr_t *preferred);

/* Returns false if no block starts at the address. */
bool card_free(uintptr_t address);

void card_free_all(CUcontext context);
