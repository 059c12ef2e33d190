#include "os/thread.h"

#include "os/debug.h"
#include "os/proc_stat.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    /* The thread inherits this mask. */
    sigset_t all;
    sigset_t before;
    if (RULE(own_threads_block_signals))
        sigfillset(&all);
    else
        sigemptyset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

bool thread_is_last(void)
{
    struct proc_stat process = proc_stat_read();
    return process.main_has_ended && process.threads > 0 && process.threads <= 2;
}
