#include "heap/budget.h"

#include "containers/cache.h"
#include "driver/memory.h"
#include "options/active.h"
#include "os/debug.h"
#include "os/fork.h"

static RESET_IN_CHILD unsigned suspensions;

void budget_suspend_caching(void)
{
    suspensions++;
}

void budget_resume_caching(void)
{
    ASSERT(suspensions > 0);
    suspensions--;
}

bool budget_caching_is_suspended(void)
{
    return suspensions > 0;
}

/* What one kind of waste may come to, beside the other. */
static size_t share_of_slack(const struct account *account, size_t other)
{
    size_t most = account->slack - account->slack / 4;
    return smaller(most, account->slack - smaller(other, most));
}

static size_t rounding(const struct account *account)
{
    return account->bytes.rounding + account->booked_rounding;
}

/* The driver too leaves its last chunk part empty, so one chunk doesn't count. */
static size_t fragmentation(const struct account *account, size_t more)
{
    return excess(account->bytes.fragmentation + more, DRIVER_CHUNK);
}

bool budget_allows_fragmentation(const struct account *account, size_t more)
{
    return fragmentation(account, more) <= share_of_slack(account, rounding(account)) ||
           !RULE(fragmentation_is_limited);
}

bool budget_allows_rounding(const struct account *account, size_t more)
{
    size_t most = smaller(account->limit_slack, share_of_slack(account, fragmentation(account, 0)));
    return more == 0 || rounding(account) + more <= most || !RULE(rounding_is_limited);
}

size_t budget_round(const struct account *account, size_t requested)
{
    bool whole_chunks = account->location == LOCATION_HOST ||
                        (account->location == LOCATION_DEVICE && requested > DRIVER_CHUNK);
    size_t unit = whole_chunks ? DRIVER_CHUNK : DRIVER_GRAIN;
    size_t choices[] = {round_up(cache_size_class(requested), unit), round_up(requested, unit)};
    /* Evicting waits for the GPU, so it is never done for the sake of rounding alone. */
    const size_t *in_state = account->bytes.in_state;
    size_t evictable =
        budget_has_room(account, requested) ? 0 : in_state[BLOCK_IDLE] + in_state[BLOCK_PENDING];
    for (size_t i = 0; i < 2 && !budget_caching_is_suspended(); i++)
        if (budget_allows_rounding(account, account_rounding(account, choices[i], requested)) &&
            budget_has_room(account, excess(choices[i], evictable)))
            return choices[i];
    return requested;
}

size_t budget_largest_hit(size_t requested)
{
    return 2 * round_up(requested, DRIVER_GRAIN);
}

bool budget_has_room(const struct account *account, size_t size)
{
    return account->stats.reserved_bytes + account->booked_bytes + size <= account->limit;
}

static size_t automatic_limit(const struct account *account)
{
    return options_automatic_limit(account->stats.peak_bytes, account->memory);
}

bool budget_has_plenty(const struct account *account, size_t size)
{
    size_t rounded = 2 * size;
    if (account->shortage > 0 || !budget_has_room(account, rounded) ||
        (account->location == LOCATION_DEVICE &&
         account->bytes.held_footprint + rounded > account->measure_above))
        return false;
    return account->cache_limit == AUTOMATIC
               ? account->stats.reserved_bytes + rounded <= automatic_limit(account)
               : budget_spare_bytes(account) + rounded <= account->cache_limit;
}

size_t budget_spare_bytes(const struct account *account)
{
    const size_t *in_state = account->bytes.in_state;
    return in_state[BLOCK_IDLE] + in_state[BLOCK_PENDING] + in_state[BLOCK_CACHED];
}

bool budget_would_overshoot(const struct account *account, size_t requested, size_t size)
{
    size_t peak = larger(account->stats.peak_bytes, account->stats.live_bytes + requested);
    return account->bytes.in_state[BLOCK_IDLE] > 0 && account->cache_limit == AUTOMATIC &&
           account->stats.reserved_bytes + size > options_automatic_limit(peak, account->memory);
}

bool budget_is_urgent(const struct account *account)
{
    size_t spare = budget_spare_bytes(account);
    return spare > 0 && (account->shortage > 0 || budget_caching_is_suspended() ||
                         (spare > account->cache_limit && RULE(the_cache_limit_holds)));
}

bool budget_has_surplus(const struct account *account)
{
    /* The initial slab is there to be kept. */
    size_t reserved = account->stats.reserved_bytes - account->initial_slab_size;
    return budget_is_urgent(account) ||
           (account->cache_limit == AUTOMATIC && budget_spare_bytes(account) > 0 &&
            reserved > automatic_limit(account));
}
