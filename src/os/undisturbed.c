#include "os/undisturbed.h"

#include <pthread.h>
#include <signal.h>

static _Thread_local sigset_t programs_mask;
static _Thread_local int programs_cancelling, depth;

void undisturbed_begin(void)
{
    if (depth > 0) {
        depth++;
        return;
    }
    /* A blocked fault would end the process without the program's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t held;
    sigfillset(&held);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&held, faults[i]);
    pthread_sigmask(SIG_BLOCK, &held, &programs_mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs_cancelling);
    /* Only now, since a handler may come until the mask is set. */
    depth = 1;
}

void undisturbed_end(void)
{
    if (--depth > 0)
        return;
    pthread_setcancelstate(programs_cancelling, NULL);
    pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
}
