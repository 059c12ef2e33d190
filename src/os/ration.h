/* Holds some optional work to a share of the time. Work runs up a debt, which the passing of time
 * pays off. Threads may share a ration without a lock: a race only loses one entry. */
#pragma once

#include "os/units.h"

#include <stdatomic.h>
#include <stdbool.h>

struct ration {
    uint64_t one_in; /* the share */
    uint64_t burst;  /* how much work may be owed */
    _Atomic uint64_t paid_off_at, last_cost;
};

static inline bool ration_allows(const struct ration *ration, uint64_t now)
{
    return ration->paid_off_at <= now + ration->burst * ration->one_in;
}

/* Enters work that ends now. Work that was held up once, as behind another thread's call, says
 * little about its cost, and would stop the rest for minutes. So a cost can rise only in steps. */
static inline void ration_spend(struct ration *ration, uint64_t began)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    uint64_t cost = smaller(now - began, 2 * ration->last_cost + 10 * MILLISECOND);
    ration->last_cost = cost;
    ration->paid_off_at = larger(ration->paid_off_at, began) + cost * ration->one_in;
}
