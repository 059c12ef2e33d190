/* The one lock. It guards the data of heap/, gpu/, check/ and external/, and orders the trace.
 *
 * 1. A function of those folders is called with the lock held, unless its header says that it takes
 *    the lock itself.
 * 2. If it may drop the lock for a while, it has "unlock" in its name. Anything that the caller has
 *    read may have changed by the time that it returns.
 * 3. No thread calls the driver, or unwinds a stack, while it holds any of these locks.
 * 4. A thread cache's spin lock comes after the one lock, never before it.
 *
 * Debug builds assert 1, 3 and 4, and .ci/structure.py checks 2.
 *
 * A signal handler may call exit(), whose handlers then call cupool in the thread that was
 * interrupted. What that thread held is never released. So each thread counts what it holds, and
 * every way into cupool first asks lock_was_interrupted(). */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Comes first, and again in a forked child. With `masks_signals`, no signal handler runs in a
 * thread that holds the lock, so an exit from one always has its report. That costs two system
 * calls, and is for tracing and checking, which hold the lock for much of the time. */
void lock_start(bool masks_signals);

void lock_take(void);
void lock_release(void);

/* The same, but it fails if this thread has a lock already, or if the holder seems to be stuck.
 * From then on, the thread counts as interrupted. */
bool lock_take_at_exit(void);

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

/* Gives up if the holder seems to be stuck. */
bool spin_lock_take_unless_stuck(atomic_bool *spin_lock);

/* These bracket anything else that other calls wait for without a timeout. */
void lock_begin_claim(void);
void lock_end_claim(void);

/* A module's own mutex, counted as such a claim. */
void mutex_take(pthread_mutex_t *mutex);
void mutex_release(pthread_mutex_t *mutex);

/* For the start of a call: whether an earlier one of this thread still has a lock or a claim. The
 * new call must then take neither. */
bool lock_was_interrupted(void);

/* For assertions, about the calling thread. */
bool lock_is_held(void);
bool lock_none_is_held(void);
