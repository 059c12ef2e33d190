#include "os/lock.h"

#include "os/debug.h"
#include "os/spin.h"
#include "os/undisturbed.h"

#include <pthread.h>

/* Its cache line changes hands all the time, so nothing else shares it. */
static struct lock {
    _Alignas(64) pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool masks_signals;
} lock;

static _Thread_local int locks_held, spin_locks_held;

#ifdef CUPOOL_DEBUG
#define TRACK(change) (change)
#else
#define TRACK(change) ((void)0)
#endif

void lock_start(bool masks_signals)
{
    lock = (struct lock){.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                         .masks_signals = masks_signals};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&lock.changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

void lock_take(void)
{
    ASSERT(lock_none_is_held());
    if (lock.masks_signals)
        undisturbed_begin();
    pthread_mutex_lock(&lock.mutex);
    TRACK(locks_held++);
}

void lock_release(void)
{
    ASSERT(lock_is_held());
    TRACK(locks_held--);
    pthread_mutex_unlock(&lock.mutex);
    if (lock.masks_signals)
        undisturbed_end();
}

static bool wait_unlocking(const struct timespec *deadline)
{
    ASSERT(lock_is_held() && spin_locks_held == 0);
    /* A thread that was cancelled here would take the lock with it. */
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    int error = deadline ? pthread_cond_timedwait(&lock.changed, &lock.mutex, deadline)
                         : pthread_cond_wait(&lock.changed, &lock.mutex);
    pthread_setcancelstate(cancelling, NULL);
    return error == 0;
}

void lock_wait_unlocking(void)
{
    wait_unlocking(NULL);
}

bool lock_wait_until_unlocking(uint64_t deadline)
{
    struct timespec time = timespec_of(deadline);
    return wait_unlocking(&time);
}

void lock_notify(void)
{
    ASSERT(lock_is_held());
    pthread_cond_broadcast(&lock.changed);
}

__attribute__((noinline)) static void take_contended(atomic_bool *spin_lock)
{
    struct spin spin = {20 * MICROSECOND, 0};
    while (atomic_exchange(spin_lock, true))
        if (!spin_again(&spin))
            sleep_for(MICROSECOND);
}

void spin_lock_take(atomic_bool *spin_lock)
{
    /* Only the holder of the one lock may take several, so their order doesn't matter. */
    ASSERT(spin_locks_held == 0 || lock_is_held());
    if (atomic_exchange(spin_lock, true))
        take_contended(spin_lock);
    TRACK(spin_locks_held++);
}

void spin_lock_release(atomic_bool *spin_lock)
{
    TRACK(spin_locks_held--);
    atomic_store_explicit(spin_lock, false, memory_order_release);
}

bool lock_is_held(void)
{
    return locks_held > 0;
}

bool lock_none_is_held(void)
{
    return locks_held + spin_locks_held == 0;
}
