#include "os/guard.h"

#include "os/lock.h"
#include "os/undisturbed.h"

static struct guard *_Atomic guards;

/* Those that this thread has taken for its fork. */
static _Thread_local struct guard *taken;

/* A signal handler that forks may have interrupted the holder. */
static void before_fork(void)
{
    undisturbed_begin();
    taken = lock_was_interrupted() ? NULL : guards;
    for (struct guard *guard = taken; guard; guard = guard->next)
        pthread_mutex_lock(&guard->mutex);
}

static void after_fork(void)
{
    for (struct guard *guard = taken; guard; guard = guard->next)
        pthread_mutex_unlock(&guard->mutex);
    undisturbed_end();
}

static void list(struct guard *guard)
{
    struct guard *first = guards;
    do
        guard->next = first;
    while (!atomic_compare_exchange_weak(&guards, &first, guard));
    if (!first)
        pthread_atfork(before_fork, after_fork, after_fork);
}

void guard_take(struct guard *guard)
{
    undisturbed_begin();
    if (!guard->is_listed && !atomic_exchange(&guard->is_listed, true))
        list(guard);
    mutex_take(&guard->mutex);
}

void guard_release(struct guard *guard)
{
    mutex_release(&guard->mutex);
    undisturbed_end();
}
