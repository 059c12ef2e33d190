#include "heap/sharing.h"

#include "external/async_pool.h"
#include "gpu/board.h"
#include "heap/budget.h"
#include "heap/pool.h"
#include "heap/thread_cache.h"
#include "os/fork.h"
#include "os/units.h"

/* It only has to outlast the neighbour's next try. */
#define TIME_WITHOUT_CACHING (100 * MILLISECOND)

static RESET_IN_CHILD uint64_t last_plea;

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
    size_t bytes = shared ? idle_footprint(shared) : 0;
    /* A resource's chunk may also hold another account's live block, which it doesn't know. */
    FOR_EACH_POOL (pool, NULL)
        if (draws_on(pool, device) && !pool->policy.serves_program)
            bytes += smaller(idle_footprint(pool->account), budget_spare_bytes(pool->account));
    return bytes;
}

static size_t reserved_bytes(const struct device *device)
{
    const struct account *shared = account_shared(KIND_DEVICE, device);
    const struct stats *async = async_pool_stats(device);
    size_t bytes =
        (shared ? shared->stats.reserved_bytes : 0) + (async ? async->reserved_bytes : 0);
    FOR_EACH_POOL (pool, NULL)
        if (draws_on(pool, device) && !pool->policy.serves_program)
            bytes += pool->account->stats.reserved_bytes;
    return bytes;
}

void sharing_join(const struct device *device)
{
    board_take_seat(device->identity);
}

void sharing_answer_unlocking(void (*release_due_unlocking)(const struct device *device))
{
    FOR_EACH_DEVICE (device) {
        struct seat *seat = board_take_seat(device->identity);
        if (!seat)
            continue;
        struct question_to_seat question = seat_take_question(seat);
        if (question.is_for_memory) {
            last_plea = read_clock(CLOCK_MONOTONIC);
            FOR_EACH_POOL (pool, NULL)
                if (draws_on(pool, device))
                    account_set_wanted_elsewhere(pool->account, true);
            thread_caches_flush();
            release_due_unlocking(device);
        }
        /* Nothing tells how much that pool could give back, so it does so for a mere count too. */
        if (question.is_open) {
            async_pool_flush_unlocking(device);
            thread_caches_flush();
        }
        seat_answer(seat, question.number, reserved_bytes(device), sharing_idle_bytes(device));
    }
}

void sharing_resume_caching(void)
{
    if (last_plea == 0 || read_clock(CLOCK_MONOTONIC) - last_plea < TIME_WITHOUT_CACHING)
        return;
    last_plea = 0;
    FOR_EACH_POOL (pool, NULL)
        account_set_wanted_elsewhere(pool->account, false);
    /* It may have outlived its pools. */
    FOR_EACH_DEVICE (device) {
        struct account *shared = account_shared(KIND_DEVICE, device);
        if (shared)
            account_set_wanted_elsewhere(shared, false);
    }
}
