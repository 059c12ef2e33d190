/* Busy waiting, for what is over sooner than a thread could sleep and wake. */
#pragma once

#include "os/units.h"

#include <stdatomic.h>
#include <stdbool.h>

struct spin {
    uint64_t longest;
    uint64_t began; /* starts as 0, so that only a thread that has to spin reads the clock */
};

/* Takes a moment, and returns false once the time is up. */
static inline bool spin_again(struct spin *spin)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (spin->began == 0)
        spin->began = now;
    return now - spin->began < spin->longest;
}

/* A lock that costs one atomic instruction. Unlike a pthread_spinlock_t, it lets a holder that has
 * lost its processor run, whatever the threads' priorities. */
static inline void spin_lock(atomic_bool *lock)
{
    struct spin spin = {20 * MICROSECOND, 0};
    while (atomic_exchange(lock, true))
        if (!spin_again(&spin))
            sleep_for(MICROSECOND);
}

static inline void spin_unlock(atomic_bool *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}
