#include "heap/migration.h"

#include "gpu/launches.h"
#include "os/fork.h"
#include "os/units.h"

#include <sys/resource.h>

/* Measured: at these two sizes and beyond them, reuse is the quicker even if the pages migrate. */
#define SMALL_ENOUGH (64 * KIB)
#define LARGE_ENOUGH (4 * MIB)

/* The process's page faults, when they were last counted. */
static RESET_IN_CHILD struct {
    uint64_t minor, major, launches;
    uint64_t migrating_until;
} faults;

static bool is_watched(const struct block *block)
{
    return block->pool->policy.watches_migration && block->requested > SMALL_ENOUGH &&
           block->requested < LARGE_ENOUGH;
}

/* It stands still between launches, which also spares a warm pair the system call. */
static uint64_t count_page_faults(void)
{
    uint64_t launches = launches_so_far();
    struct rusage usage;
    if (launches != faults.launches && getrusage(RUSAGE_SELF, &usage) == 0) {
        if (faults.launches != 0 && (uint64_t)usage.ru_majflt != faults.major)
            faults.migrating_until = read_clock(CLOCK_MONOTONIC_COARSE) + SECOND;
        faults.launches = launches;
        faults.major = (uint64_t)usage.ru_majflt;
        faults.minor = (uint64_t)usage.ru_minflt;
    }
    return faults.major + faults.minor;
}

void migration_note_allocation(struct block *block)
{
    if (is_watched(block))
        block_set_page_faults(block, count_page_faults());
}

bool migration_is_likely(const struct block *block)
{
    return is_watched(block) && block->page_faults != count_page_faults() &&
           read_clock(CLOCK_MONOTONIC_COARSE) < faults.migrating_until;
}
