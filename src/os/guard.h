/* A module's own mutex, for code that is undisturbed (os/undisturbed.h) and that a fork waits for.
 * Holding one counts for lock_was_interrupted(). None is taken within another. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

struct guard {
    pthread_mutex_t mutex;
    atomic_bool is_listed;
    struct guard *next;
};

#define GUARD_INITIALIZER {.mutex = PTHREAD_MUTEX_INITIALIZER}

void guard_take(struct guard *guard);
void guard_release(struct guard *guard);
