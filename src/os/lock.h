/* The one lock. It guards the data of heap/, gpu/, check/ and external/, and orders the trace.
 *
 * 1. A function of those folders is called with the lock held, unless its header says that it takes
 *    the lock itself.
 * 2. If it may drop the lock for a while, it has "unlock" in its name. Anything that the caller has
 *    read may have changed by the time that it returns.
 * 3. No thread calls the driver, or unwinds a stack, while it holds any of these locks.
 * 4. A thread cache's spin lock comes after the one lock, never before it.
 *
 * Debug builds assert 1, 3 and 4, and .ci/structure.py checks 2. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Comes first, and again in a forked child. With `masks_signals`, no signal handler runs in a
 * thread that holds the lock, so a handler that calls exit() can't wait for its own thread. That
 * costs two system calls, and is for tracing and checking, which hold the lock for much of the
 * time. */
void lock_start(bool masks_signals);

void lock_take(void);
void lock_release(void);

/* Sleeps until lock_notify(), or for no reason: call it in a loop. */
void lock_wait_unlocking(void);

/* The same, but returns false once the monotonic clock has passed the deadline. */
bool lock_wait_until_unlocking(uint64_t deadline);

/* Wakes every thread that waits, whatever for. */
void lock_notify(void);

/* A lock that costs one atomic instruction. Unlike a pthread_spinlock_t, it lets a holder that has
 * lost its processor run, whatever the threads' priorities. */
void spin_lock_take(atomic_bool *spin_lock);
void spin_lock_release(atomic_bool *spin_lock);

/* For assertions, about the calling thread. Only a debug build keeps track. */
bool lock_is_held(void);
bool lock_none_is_held(void);
