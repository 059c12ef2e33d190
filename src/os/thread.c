#include "os/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    /* The thread inherits this mask. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

bool thread_is_last(void)
{
    enum { STATE_FIELD = 3, THREADS_FIELD = 20 };
    char text[512] = "";
    int descriptor = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, sizeof text - 1);
    close(descriptor);

    /* The state follows the name, which may have any character. The main thread stays as a zombie,
     * and is counted. */
    const char *field = length > 0 ? strrchr(text, ')') : NULL;
    if (!field || strncmp(field, ") Z", 3) != 0)
        return false;
    for (int number = STATE_FIELD; field && number <= THREADS_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && strtol(field, NULL, 10) <= 2;
}
