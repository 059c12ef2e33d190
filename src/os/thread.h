/* Threads inside someone else's process. */
#pragma once

#include <pthread.h>

/* Like pthread_create, but the program's signals never land on the thread. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
