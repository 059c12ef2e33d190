#include "heap/clock.h"

#include "os/units.h"

static const uint64_t *replayed_time;

void clock_replay(const uint64_t *now)
{
    replayed_time = now;
}

bool clock_is_replayed(void)
{
    return replayed_time != NULL;
}

uint64_t clock_now(void)
{
    return replayed_time ? *replayed_time : read_clock(CLOCK_MONOTONIC_COARSE);
}
