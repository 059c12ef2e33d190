#include "os/undisturbed.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static _Thread_local sigset_t programs_mask;
static _Thread_local int programs_cancelling;
static _Thread_local volatile int depth;
static _Thread_local bool is_masked;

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
    is_masked = true;
}

void undisturbed_begin_with_signals(void)
{
    if (depth++ == 0)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs_cancelling);
}

void undisturbed_end(void)
{
    if (depth > 1) {
        depth--;
        return;
    }
    pthread_setcancelstate(programs_cancelling, NULL);
    bool was_masked = is_masked;
    is_masked = false;
    depth = 0;
    if (was_masked)
        pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
}
