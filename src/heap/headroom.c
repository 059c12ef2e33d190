#include "heap/headroom.h"

#include "driver/memory.h"
#include "heap/clock.h"
#include "os/host_memory.h"
#include "os/lock.h"

void headroom_measure_device_unlocking(struct account *account, const struct context *context)
{
    CUcontext handle = context->handle;
    lock_release();
    size_t free_bytes = driver_free_memory(handle);
    /* There the driver counts the page cache as used, though the kernel would drop it. */
    if (context->device->integrated)
        free_bytes = larger(free_bytes, host_memory_read().available);
    lock_take();
    account_note_free_device_memory(account, free_bytes, clock_now());
}

void headroom_measure_host_unlocking(struct account *account, size_t wanted)
{
    size_t available = excess(account->memory, account->stats.reserved_bytes);
    if (!clock_is_replayed()) {
        lock_release();
        available = host_memory_read().available;
        lock_take();
    }
    account_set_shortage(account, excess(account->headroom + wanted, available));
}

bool headroom_has_run_out_on_host(const struct account *account)
{
    return account->shortage > account->headroom - account->headroom / 4;
}

void headroom_watch_unlocking(const struct pool *pool)
{
    struct account *account = pool->account;
    if (account->location != LOCATION_DEVICE || pool->policy.backing == BACKING_UPSTREAM)
        return;
    if (account->bytes.held_footprint > account->measure_above ||
        clock_now() - account->measured_at > 10 * MILLISECOND)
        headroom_measure_device_unlocking(account, pool->context);
}
