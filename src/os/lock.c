#include "os/lock.h"

#include "os/debug.h"
#include "os/exit.h"
#include "os/spin.h"
#include "os/undisturbed.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No holder takes this long, unless it is waiting for a thread that a signal has stopped. */
#define STUCK_TIME (2 * SECOND)

/* Its cache line changes hands all the time, so nothing else shares it. */
static struct lock {
    _Alignas(64) pthread_mutex_t mutex;
    /* A futex. The broadcast of a pthread_cond_t can block on a waiter that is in a signal handler.
     */
    atomic_uint notices;
    unsigned waiters;
    bool masks_signals;
} lock;

static _Thread_local struct {
    volatile int locks, spin_locks, claims;
} held;

void lock_start(bool masks_signals)
{
    lock = (struct lock){.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                         .masks_signals = masks_signals};
}

static void begin_holding(void)
{
    if (lock.masks_signals)
        undisturbed_begin();
    held.locks++;
}

static void end_holding(void)
{
    held.locks--;
    if (lock.masks_signals)
        undisturbed_end();
}

void lock_take(void)
{
    ASSERT(lock_none_is_held());
    begin_holding();
    pthread_mutex_lock(&lock.mutex);
}

void lock_release(void)
{
    ASSERT(lock_is_held());
    pthread_mutex_unlock(&lock.mutex);
    end_holding();
}

bool lock_take_at_exit(void)
{
    if (!lock_none_is_held())
        return false;
    /* Then no handler can have stopped the holder, or interrupted a malloc that it waits for. It
     * may well be in a slow write to the trace. */
    if (lock.masks_signals && !exit_is_hurried() && !exit_seems_to_come_from_a_handler()) {
        lock_take();
        return true;
    }
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + STUCK_TIME);
    begin_holding();
    return pthread_mutex_timedlock(&lock.mutex, &deadline) == 0;
}

/* `deadline` may be NULL. */
static bool wait_unlocking(const struct timespec *deadline)
{
    ASSERT(lock_is_held() && held.spin_locks == 0);
    int programs_errno = errno;
    unsigned seen = lock.notices;
    lock.waiters++;
    lock_release();
    bool in_time = syscall(SYS_futex, &lock.notices, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline,
                           NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
                   errno != ETIMEDOUT;
    lock_take();
    lock.waiters--;
    errno = programs_errno;
    return in_time;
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
    if (lock.waiters == 0)
        return;
    lock.notices++;
    syscall(SYS_futex, &lock.notices, FUTEX_WAKE_PRIVATE, INT_MAX);
}

__attribute__((noinline)) static bool take_contended(atomic_bool *spin_lock, uint64_t timeout)
{
    struct spin spin = {20 * MICROSECOND, 0};
    while (atomic_exchange(spin_lock, true)) {
        if (spin_again(&spin))
            continue;
        if (read_clock(CLOCK_MONOTONIC) - spin.began > timeout)
            return false;
        sleep_for(MICROSECOND);
    }
    return true;
}

static bool take_spin_lock(atomic_bool *spin_lock, uint64_t timeout)
{
    /* Only the holder of the one lock may take several, so their order doesn't matter. */
    ASSERT(held.spin_locks == 0 || lock_is_held());
    held.spin_locks++;
    if (!atomic_exchange(spin_lock, true) || take_contended(spin_lock, timeout))
        return true;
    held.spin_locks--;
    return false;
}

void spin_lock_take(atomic_bool *spin_lock)
{
    take_spin_lock(spin_lock, UINT64_MAX);
}

bool spin_lock_take_unless_stuck(atomic_bool *spin_lock)
{
    return take_spin_lock(spin_lock, STUCK_TIME);
}

void spin_lock_release(atomic_bool *spin_lock)
{
    atomic_store_explicit(spin_lock, false, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    held.spin_locks--;
}

void lock_begin_claim(void)
{
    held.claims++;
}

void lock_end_claim(void)
{
    ASSERT(held.claims > 0);
    held.claims--;
}

void mutex_take(pthread_mutex_t *mutex)
{
    lock_begin_claim();
    pthread_mutex_lock(mutex);
}

void mutex_release(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    lock_end_claim();
}

bool lock_was_interrupted(void)
{
    return (held.locks | held.spin_locks | held.claims) != 0 &&
           RULE(an_interrupted_thread_takes_no_lock);
}

bool lock_is_held(void)
{
    return held.locks > 0;
}

bool lock_none_is_held(void)
{
    return held.locks + held.spin_locks == 0;
}
