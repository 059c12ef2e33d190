/* cupool's own threads, which run inside the user's program. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Like pthread_create, but the program's signals never land on the thread. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Whether the main thread has ended by pthread_exit, and every other but the caller has too. The
 * process then exits when the caller ends. */
bool thread_is_last(void);
