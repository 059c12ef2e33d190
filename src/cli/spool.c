#include "cli/spool.h"

#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Passes on what earlier runs have read, and then more, which it keeps for later ones. */
static int pump(int spool, int to)
{
    char buffer[1 << 16];
    ssize_t count;
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &term, NULL);
    for (off_t at = 0; (count = pread(spool, buffer, sizeof buffer, at)) > 0; at += count)
        write_all(to, buffer, (size_t)count);
    /* It may be stopped only while it holds no bytes that the spool lacks. */
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1) > 0) {
        sigprocmask(SIG_BLOCK, &term, NULL);
        count = read(STDIN_FILENO, buffer, sizeof buffer);
        int error = count > 0 ? write_all(spool, buffer, (size_t)count) : 0;
        if (count <= 0 || error)
            return error;
        sigprocmask(SIG_UNBLOCK, &term, NULL);
        if (write_all(to, buffer, (size_t)count) != 0)
            break;
    }
    return 0;
}

bool spool_open(struct feed *feed)
{
    static off_t start = -1;
    static int spool = -1;
    *feed = (struct feed){.descriptor = STDIN_FILENO};
    start = start < 0 ? lseek(STDIN_FILENO, 0, SEEK_CUR) : lseek(STDIN_FILENO, start, SEEK_SET);
    if (start >= 0 || isatty(STDIN_FILENO))
        return true;

    spool = spool < 0 ? memfd_create("input", MFD_CLOEXEC) : spool;
    int ends[2];
    if (spool < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *feed = (struct feed){ends[0], fork()};
    if (feed->pumper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        close(ends[0]);
        _exit(pump(spool, ends[1]));
    }
    close(ends[1]);
    return feed->pumper > 0;
}

int spool_close(struct feed feed)
{
    if (feed.pumper <= 0)
        return 0;
    close(feed.descriptor);
    kill(feed.pumper, SIGTERM);
    int status = 0;
    waitpid(feed.pumper, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}
