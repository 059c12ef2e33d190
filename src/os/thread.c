#include "os/thread.h"

#include "os/debug.h"
#include "os/fork.h"
#include "os/proc_stat.h"

#include <signal.h>
#include <stdatomic.h>

static RESET_IN_CHILD atomic_uint lasting_threads;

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

int thread_start_lasting(pthread_t *thread, void *(*run)(void *))
{
    int error = thread_start(thread, run, NULL);
    lasting_threads += error == 0;
    return error;
}

bool thread_should_end(void)
{
    struct proc_stat process = proc_stat_read();
    /* The main thread is counted until the process ends. */
    bool ends =
        process.main_has_ended && process.threads > 0 && process.threads <= 1 + lasting_threads;
    lasting_threads -= ends;
    return ends;
}
