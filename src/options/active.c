#include "options/active.h"

#include "os/units.h"

static struct options active;
const struct options *const active_options = &active;

void options_activate(const struct options *options)
{
    active = *options;
}

void options_stop_pooling(void)
{
    active.pools = 0;
}

void options_stop_deferring(void)
{
    active.free = FREE_SYNC;
}

bool options_pool_kind(enum kind kind)
{
    return active.pools & 1U << kind;
}

size_t options_automatic_limit(size_t peak, size_t memory)
{
    return peak + larger(peak / 2, memory / 20);
}
