#include "command/compare/trial.h"

#include "command/cli/commands.h"
#include "command/compare/spool.h"
#include "command/reader/progress.h"
#include "options/options.h"
#include "os/message.h"
#include "os/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_BEFORE_NOTICE_MS = 2000, WATCH_INTERVAL_MS = 20 };

static struct {
    int descriptor;
    int stop; /* the signal that has told this process to end, or 0 */
    sigset_t forwarded;
    sigset_t inherited_mask;
    sighandler_t inherited_for_children;
} signals;

/* The kernel sends these for what this process itself does. */
static bool is_about_this_process(int number)
{
    static const int own[] = {SIGBUS,  SIGFPE,  SIGILL,  SIGPIPE, SIGSEGV, SIGSYS,
                              SIGTRAP, SIGTTIN, SIGTTOU, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (number == own[i])
            return true;
    return false;
}

static bool asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

void trials_begin(void)
{
    /* Fill any closed standard descriptor, or a file opened later would get its number. O_CLOEXEC
     * leaves it closed for the command. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);

    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    signals.inherited_for_children = signal(SIGCHLD, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (!is_about_this_process(number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            sigaddset(&set, number);
    }
    sigprocmask(SIG_BLOCK, &set, &signals.inherited_mask);
    signals.descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

void trials_end(void)
{
    sigprocmask(SIG_SETMASK, &signals.inherited_mask, NULL);
    if (signals.stop)
        raise(signals.stop);
}

static void forward_signals(pid_t running)
{
    for (struct signalfd_siginfo info; read(signals.descriptor, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            continue;
        if (asks_to_end(number))
            signals.stop = number;
        /* The terminal sends its signals, such as Ctrl-C, to the command too. */
        bool from_terminal = info.ssi_code == SI_KERNEL && number != SIGHUP && number != SIGALRM;
        if (running > 0 && !from_terminal && kill(running, number) == 0)
            sigaddset(&signals.forwarded, number);
        if (number == SIGTSTP)
            raise(SIGSTOP);
    }
}

bool trials_were_stopped(void)
{
    forward_signals(0);
    return signals.stop != 0;
}

static int exec_trial(const struct trial *trial, char **command, int input, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGCHLD, signals.inherited_for_children);
    sigprocmask(SIG_SETMASK, &signals.inherited_mask, NULL);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);

    for (const struct option_row *row = option_table; !trial->pooling && row->name; row++)
        unsetenv(row->name);
    if (trial->pooling)
        setenv("CUPOOL_MODE", trial->mode, true);
    else
        setenv("CUPOOL_POOLS", "none", true);
    setenv("CUPOOL_TIME_CALLS", "on", true);
    setenv("CUPOOL_STATS", trial->reports, true);
    return exec_command(command);
}

/* Copies one buffer, and closes `from` at its end or after an error. Returns 0 or an errno
 * value. */
static int copy_some(int *from, int to)
{
    char buffer[1 << 16];
    ssize_t count = read(*from, buffer, sizeof buffer);
    int error = count < 0 ? errno : write_all(to, buffer, (size_t)count);
    if (count == 0 || error) {
        close(*from);
        *from = -1;
    }
    return error;
}

/* Copies the command's output to the file until both the command and its output have ended. The
 * output goes through a pipe because a command may not notice that the disk is full. Returns 0 or
 * an errno value. */
static int collect_output(struct trial *trial, pid_t child, int from, int to, uint64_t began)
{
    struct pollfd sources[] = {{from, POLLIN, 0}, {signals.descriptor, POLLIN, 0}};
    int error = 0;
    bool has_explained = false;
    uint64_t next_watch = 0;
    while (child > 0 || (sources[0].fd >= 0 && !signals.stop)) {
        int timeout = child > 0 ? (trial->watch ? WATCH_INTERVAL_MS : -1)
                                : (has_explained ? -1 : WAIT_BEFORE_NOTICE_MS);
        if (poll(sources, 2, timeout) == 0 && child == 0) {
            progress_hide();
            message("the command has ended; waiting for a process that still has its stdout");
            has_explained = true;
        }
        if (trial->watch && read_clock(CLOCK_MONOTONIC) >= next_watch) {
            trial->watch(trial->watch_argument);
            next_watch = read_clock(CLOCK_MONOTONIC) + WATCH_INTERVAL_MS * MILLISECOND;
        }
        if (sources[0].revents)
            error = copy_some(&sources[0].fd, to);
        if (sources[0].revents && error && child > 0)
            kill(child, SIGTERM);
        forward_signals(child);
        if (child > 0 && waitpid(child, &trial->status, WNOHANG) != 0) {
            trial->wall_time = read_clock(CLOCK_MONOTONIC) - began;
            child = 0;
            /* A run that was killed from outside can't be compared with one that wasn't. */
            if (WIFSIGNALED(trial->status) &&
                sigismember(&signals.forwarded, WTERMSIG(trial->status)))
                signals.stop = WTERMSIG(trial->status);
        }
    }
    return error;
}

cupool_status trial_run(struct trial *trial, char **command)
{
    int file = open(trial->output, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct run_input input;
    int ends[2];
    bool ready =
        file >= 0 && signals.descriptor >= 0 && spool_open(&input) && pipe2(ends, O_CLOEXEC) == 0;
    uint64_t began = read_clock(CLOCK_MONOTONIC);
    pid_t child = ready ? fork() : -1;
    if (child < 0)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't start %s: %s", command[0], strerror(errno));
    if (child == 0)
        _exit(exec_trial(trial, command, input.descriptor, ends[1]));

    close(ends[1]);
    int error = collect_output(trial, child, ends[0], file, began);
    int input_error = spool_close(input);
    if (close(file) != 0 && !error)
        error = errno;
    if (error)
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "can't keep the output in %s: %s; set TMPDIR to a folder with room",
                           trial->output, strerror(error));
    if (input_error)
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "can't keep the input for the later runs: %s; give it as a file",
                           strerror(input_error));
    return CUPOOL_OK;
}
