#include "heap/managed.h"

#include "os/units.h"

#include <sys/resource.h>

#define LARGEST_THAT_LOSES (4 * MIB)

static bool may_lose(const struct block *block)
{
    return block->pool->kind == KIND_MANAGED && block->requested <= LARGEST_THAT_LOSES;
}

/* Stands still between launches, which also spares a warm pair the system call. */
static uint64_t page_faults(void)
{
    uint64_t launches = heap.launches_begun;
    struct rusage usage;
    if (launches != heap.launches_at_count && getrusage(RUSAGE_SELF, &usage) == 0) {
        heap.launches_at_count = launches;
        heap.page_faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    }
    return heap.page_faults;
}

void managed_hand_out(struct block *block)
{
    if (may_lose(block))
        block->page_faults = page_faults();
}

void managed_take_back(struct block *block)
{
    if (may_lose(block) && block->page_faults != page_faults())
        block->single_use = true;
}
