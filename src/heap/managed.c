#include "heap/managed.h"

#include "os/units.h"

#include <sys/resource.h>

#define LARGEST_THAT_LOSES (4 * MIB)

/* CUPOOL_CHECK sees a write after free only in a block that it keeps. */
static bool may_lose(const struct block *block)
{
    return block->pool->kind == KIND_MANAGED && !heap.checking && !block->pool->is_private &&
           block->requested <= LARGEST_THAT_LOSES;
}

/* Stands still between launches, which also spares a warm pair the system call. */
static uint64_t page_faults(void)
{
    struct faults *faults = &heap.faults;
    uint64_t launches = heap.launches_begun;
    struct rusage usage;
    if (launches != faults->launches && getrusage(RUSAGE_SELF, &usage) == 0) {
        if (faults->launches != 0 && (uint64_t)usage.ru_majflt != faults->major)
            faults->moving_until = read_clock(CLOCK_MONOTONIC_COARSE) + SECOND;
        faults->launches = launches;
        faults->major = (uint64_t)usage.ru_majflt;
        faults->minor = (uint64_t)usage.ru_minflt;
    }
    return faults->major + faults->minor;
}

void managed_hand_out(struct block *block)
{
    if (may_lose(block))
        block->page_faults = page_faults();
}

bool managed_take_back(struct block *block)
{
    bool moved = may_lose(block) && block->page_faults != page_faults() &&
                 read_clock(CLOCK_MONOTONIC_COARSE) < heap.faults.moving_until;
    block->single_use |= moved;
    return moved;
}
