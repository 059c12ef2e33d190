#include "cli/trial.h"

#include "analysis/storage.h"
#include "cli/commands.h"
#include "options/options.h"
#include "os/message.h"
#include "os/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that ends with this one. */
static pid_t fork_bound(int last_signal)
{
    pid_t child = fork();
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, last_signal);
    return child;
}

/* Passes on what earlier trials have read, and then more, which it keeps for later ones. */
static void pump(int spool, int to)
{
    char buffer[1 << 16];
    ssize_t count;
    for (off_t at = 0; (count = pread(spool, buffer, sizeof buffer, at)) > 0; at += count)
        write_all(to, buffer, (size_t)count);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    /* It may be stopped only while it holds no bytes that the spool lacks. */
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1) > 0) {
        sigprocmask(SIG_BLOCK, &term, NULL);
        count = read(STDIN_FILENO, buffer, sizeof buffer);
        if (count <= 0 || write_all(spool, buffer, (size_t)count) != 0)
            return;
        sigprocmask(SIG_UNBLOCK, &term, NULL);
        if (write_all(to, buffer, (size_t)count) != 0)
            return;
    }
}

/* Returns the descriptor to read from, and sets `pumper` if that is a new one. */
static int repeat_input(pid_t *pumper)
{
    static off_t start = -1;
    static int spool = -1;
    start = start < 0 ? lseek(STDIN_FILENO, 0, SEEK_CUR) : lseek(STDIN_FILENO, start, SEEK_SET);
    if (start >= 0 || isatty(STDIN_FILENO))
        return STDIN_FILENO;

    spool = spool < 0 ? memfd_create("input", MFD_CLOEXEC) : spool;
    int ends[2];
    if (spool < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    *pumper = fork_bound(SIGTERM);
    if (*pumper == 0) {
        signal(SIGTERM, SIG_DFL);
        close(ends[0]);
        pump(spool, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    return *pumper > 0 ? ends[0] : -1;
}

static void set_options(const char *folder, bool pooling)
{
    for (const struct option_row *row = option_table; !pooling && row->name; row++)
        unsetenv(row->name);
    if (!pooling)
        setenv("CUPOOL_POOLS", "none", true);
    setenv("CUPOOL_TIME_CALLS", "on", true);
    setenv("CUPOOL_STATS", storage_print("%s/%%h-%%p.json", folder), true);
}

static uint64_t count_at(const json_t *pool, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(pool, key));
}

static void add_report(struct trial *trial, const json_t *report)
{
    trial->reports++;
    trial->call_seconds += json_number_value(json_object_get(report, "call_seconds"));
    const json_t *pools = json_object_get(report, "pools");
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        bool pinned = json_is_null(json_object_get(pool, "device"));
        trial->allocations += count_at(pool, "allocations");
        trial->hits += count_at(pool, "hits");
        trial->peak_live[pinned] += count_at(pool, "peak_bytes");
        trial->peak_reserved[pinned] += count_at(pool, "peak_reserved_bytes");
    }
}

static void collect_reports(struct trial *trial, const char *folder)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');
        if (!dot || strcmp(dot, ".json") != 0)
            continue;
        char *path = storage_print("%s/%s", folder, entry->d_name);
        json_t *report = json_load_file(path, 0, NULL);
        if (report)
            add_report(trial, report);
        json_decref(report);
        unlink(path);
        free(path);
    }
    if (listing)
        closedir(listing);
}

cupool_status trial_run(char **command, const char *folder, bool pooling, struct trial *trial)
{
    *trial = (struct trial){
        .output = storage_print("%s/%s.txt", folder, pooling ? "with-pooling" : "without-pooling")};
    pid_t pumper = 0;
    int input = repeat_input(&pumper);
    int output = open(trial->output, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    uint64_t began = read_clock(CLOCK_MONOTONIC);
    pid_t child = input >= 0 && output >= 0 ? fork_bound(SIGTERM) : -1;
    if (child < 0)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't start %s: %s", command[0], strerror(errno));
    if (child == 0) {
        dup2(input, STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        set_options(folder, pooling);
        _exit(become(command));
    }
    close(output);
    waitpid(child, &trial->status, 0);
    trial->wall_time = read_clock(CLOCK_MONOTONIC) - began;
    if (pumper > 0) {
        close(input);
        kill(pumper, SIGTERM);
        waitpid(pumper, NULL, 0);
    }
    collect_reports(trial, folder);
    return CUPOOL_OK;
}
