#include "command/compare/spool.h"

#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs in a child process. It writes to `to` the input that earlier runs have saved in `spool`, and
 * then copies stdin to both. Returns 0, or the errno value of a failed write to `spool`. */
static int relay_input(int spool, int to)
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
    /* SIGTERM is blocked from each read until its bytes are in the spool, so that none are lost. */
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

bool spool_open(struct run_input *input)
{
    static off_t start = -1;
    static int spool = -1;
    *input = (struct run_input){.descriptor = STDIN_FILENO};
    start = start < 0 ? lseek(STDIN_FILENO, 0, SEEK_CUR) : lseek(STDIN_FILENO, start, SEEK_SET);
    if (start >= 0 || isatty(STDIN_FILENO))
        return true;

    spool = spool < 0 ? memfd_create("input", MFD_CLOEXEC) : spool;
    int ends[2];
    if (spool < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *input = (struct run_input){ends[0], fork()};
    if (input->relay == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        close(ends[0]);
        _exit(relay_input(spool, ends[1]));
    }
    close(ends[1]);
    return input->relay > 0;
}

int spool_close(struct run_input input)
{
    if (input.relay <= 0)
        return 0;
    close(input.descriptor);
    kill(input.relay, SIGTERM);
    int status = 0;
    waitpid(input.relay, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}
