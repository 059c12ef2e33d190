#include "heap/sharing.h"

#include "external/async_pool.h"
#include "external/counts.h"
#include "gpu/board.h"
#include "gpu/captures.h"
#include "heap/budget.h"
#include "heap/pool.h"
#include "heap/thread_cache.h"
#include "os/fork.h"
#include "os/units.h"

/* It only has to outlast a round of the neighbour's plea, and the try after that. */
#define TIME_WITHOUT_CACHING (30 * MILLISECOND)

static RESET_IN_CHILD uint64_t resume_at; /* or 0 */

static bool draws_on(const struct pool *pool, const struct device *device)
{
    return pool->context->device == device && pool->account->location == LOCATION_DEVICE &&
           pool->policy.backing != BACKING_UPSTREAM;
}

static size_t idle_footprint(const struct account *account)
{
    return account->bytes.held_footprint - account->bytes.busy_footprint;
}

size_t sharing_idle_bytes(const struct device *device)
{
    const struct account *shared = account_shared(KIND_DEVICE, device);
    const struct account *arrays = account_find_shared(KIND_ARRAY, device);
    size_t bytes = (shared ? idle_footprint(shared) : 0) + (arrays ? idle_footprint(arrays) : 0);
    /* A resource's chunk may also hold another account's live block, which it doesn't know. */
    FOR_EACH_POOL (pool, NULL)
        if (draws_on(pool, device) && !pool->policy.serves_program)
            bytes += smaller(idle_footprint(pool->account), budget_spare_bytes(pool->account));
    return bytes;
}

size_t sharing_held_bytes(const struct device *device)
{
    const struct account *shared = account_shared(KIND_DEVICE, device);
    const struct account *arrays = account_find_shared(KIND_ARRAY, device);
    size_t bytes = (shared ? shared->bytes.held_footprint : 0) +
                   (arrays ? arrays->bytes.held_footprint : 0) + external_held_bytes(device);
    FOR_EACH_POOL (pool, NULL)
        if (draws_on(pool, device) && !pool->policy.serves_program)
            bytes += pool->account->bytes.held_footprint;
    return bytes;
}

void sharing_join(const struct device *device)
{
    board_take_or_renew_seat(device->identity);
}

/* Returns the idle bytes that are left, for which the neighbour may ask again. */
static size_t give_unlocking(const struct device *device, release_due *release_unlocking)
{
    FOR_EACH_POOL (pool, NULL)
        if (draws_on(pool, device))
            account_set_wanted_elsewhere(pool->account, true);
    thread_caches_flush();
    release_unlocking(device);
    async_pool_flush_unlocking(device);
    resume_at = read_clock(CLOCK_MONOTONIC) + TIME_WITHOUT_CACHING;
    return sharing_idle_bytes(device);
}

static size_t count_unlocking(const struct device *device)
{
    size_t async = async_pool_idle_bytes_unlocking(device);
    thread_caches_flush();
    pending_poll_before_count_unlocking();
    return async + sharing_idle_bytes(device);
}

static void resume_caching(void)
{
    FOR_EACH_POOL (pool, NULL)
        account_set_wanted_elsewhere(pool->account, false);
    /* These may have outlived their pools. */
    FOR_EACH_DEVICE (device) {
        struct account *shared[] = {account_find_shared(KIND_DEVICE, device),
                                    account_find_shared(KIND_ARRAY, device)};
        for (size_t i = 0; i < 2; i++)
            if (shared[i])
                account_set_wanted_elsewhere(shared[i], false);
    }
}

uint64_t sharing_answer_unlocking(release_due *release_unlocking)
{
    FOR_EACH_DEVICE (device) {
        struct seat *seat = board_take_or_renew_seat(device->identity);
        if (!seat)
            continue;
        struct question_to_seat question = seat_take_question(seat);
        if (!question.is_open)
            continue;
        size_t idle = question.is_for_memory ? give_unlocking(device, release_unlocking)
                                             : count_unlocking(device);
        seat_answer(seat, question.number,
                    (struct answer){sharing_held_bytes(device), idle, captures_active()});
    }
    if (resume_at != 0 && read_clock(CLOCK_MONOTONIC) >= resume_at) {
        resume_at = 0;
        resume_caching();
    }
    return resume_at != 0 ? resume_at : UINT64_MAX;
}
