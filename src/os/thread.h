/* cupool's own threads, which run inside the user's program. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Like pthread_create, but the program's signals never land on the thread. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* The same, for a thread that runs until the exit, or until thread_should_end() tells it to. */
int thread_start_lasting(pthread_t *thread, void *(*run)(void *));

/* Whether the main thread has ended by pthread_exit, and the program's other threads have too. If
 * so, the caller has to end, since the process exits only with its last thread. */
bool thread_should_end(void);
