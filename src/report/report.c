#include "report/report.h"

#include "os/message.h"
#include "os/path.h"
#include "os/same_file.h"
#include "os/units.h"
#include "report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a report waits for an earlier write, which may be stuck in a file system. */
#define WRITE_TIMEOUT (5 * SECOND)

static struct output {
    bool wanted, json;
    const char *pattern; /* NULL for stderr */
    char *path;
    char *path_with_pid; /* used if another process has claimed `path` */
    atomic_bool ending;

    pthread_mutex_t writing; /* guards the rest */
    struct file_claim claim;
    bool uses_path_with_pid, has_warned;
} output;

/* The descriptor of stdout or stderr if that is this file, or else -1. /dev/stdout may lead to a
 * file with the program's output in it, which opening it again would overwrite. */
static int standard_stream_at(const struct stat *file)
{
    struct stat stream;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &stream) == 0 && file_is_same(file, &stream))
            return descriptor;
    return -1;
}

static bool is_stream(const char *path, struct stat *file)
{
    return stat(path, file) == 0 && (!S_ISREG(file->st_mode) || standard_stream_at(file) >= 0);
}

/* Returns 0 or an errno value, as do the other writers here. */
static int write_stream(const char *path, const struct stat *file, const char *text, size_t length)
{
    int descriptor = standard_stream_at(file);
    if (descriptor >= 0)
        return write_all(descriptor, text, length);
    /* Without O_NONBLOCK, a FIFO that nobody reads would keep the program from exiting. */
    descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return errno;
    int error = write_all(descriptor, text, length);
    close(descriptor);
    return error;
}

static int write_text(const char *path, const char *text, size_t length, uint64_t started)
{
    struct stat file;
    if (!path)
        return write_all(STDERR_FILENO, text, length);
    return is_stream(path, &file) ? write_stream(path, &file, text, length)
                                  : file_replace(path, text, length, started, &output.claim);
}

/* A NULL path is stderr. A single write keeps the reports of several ranks from interleaving. */
static int write_report(const char *path, const struct report *report)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return ENOMEM;
    (output.json ? emit_json : emit_text)(out, report);
    int error =
        fclose(out) == 0 ? write_text(path, text, length, report->process->started) : ENOMEM;
    free(text);
    return error;
}

static int write_own_file(const struct report *report)
{
    if (!output.path || !output.path_with_pid)
        return ENOMEM;
    if (output.uses_path_with_pid)
        return write_report(output.path_with_pid, report);
    int error = write_report(output.path, report);
    if (error != EEXIST)
        return error;
    error = write_report(output.path_with_pid, report);
    output.uses_path_with_pid = error == 0;
    if (error == 0)
        message("another process has just written %s, so this report is in %s (%%p in "
                "CUPOOL_STATS gives each process a file)",
                output.path, output.path_with_pid);
    return error;
}

static void warn_not_written(const char *path, const char *cause, const char *outcome)
{
    message("can't write the report to %.2000s: %s; %s", path ? path : output.pattern, cause,
            outcome);
}

static void deliver_to_path(const struct report *report, bool asked_for)
{
    int error = write_own_file(report);
    if (error == 0)
        return;
    const char *path = output.uses_path_with_pid ? output.path_with_pid : output.path;
    if (asked_for) {
        warn_not_written(path, strerror(error), "it follows here");
        write_report(NULL, report);
    } else if (!output.has_warned) {
        output.has_warned = true;
        warn_not_written(path, strerror(error), "trying again at each interval, quietly");
    }
}

static void deliver(const struct report *report, bool asked_for)
{
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + WRITE_TIMEOUT);
    if (pthread_mutex_timedlock(&output.writing, &deadline) != 0) {
        if (!report->running && output.pattern)
            warn_not_written(output.path, "an earlier write has not finished", "it follows here");
        if (!report->running)
            write_report(NULL, report);
        return;
    }
    bool outdated = report->running && output.ending;
    if (!outdated && output.pattern)
        deliver_to_path(report, asked_for);
    else if (!outdated)
        write_report(NULL, report);
    pthread_mutex_unlock(&output.writing);
}

enum destination report_prepare(const struct report_target *target, const struct process *process)
{
    output = (struct output){.writing = PTHREAD_MUTEX_INITIALIZER};
    if (target->where == REPORT_OFF || (target->where == REPORT_RANK_0 && process->rank > 0))
        return TO_NOWHERE;
    output.wanted = true;
    if (target->where != REPORT_FILE)
        return TO_STREAM;

    const char *dot = strrchr(target->path, '.');
    output.json = dot && is_one_of(dot, ".json");
    output.pattern = target->path;
    /* Expand the paths now: they depend on the environment, which the reporting thread can't safely
     * read. */
    output.path = path_for(target->path, process, false);
    output.path_with_pid = path_for(target->path, process, true);
    struct stat file;
    return output.path && !is_stream(output.path, &file) ? TO_FILE : TO_STREAM;
}

void report_deliver(const struct report *report)
{
    if (!output.wanted)
        return;
    if (!report->running) {
        output.ending = true;
        /* exit() flushes stdout only after this, which would put the report inside a line of it. */
        if (ftrylockfile(stdout) == 0) {
            fflush_unlocked(stdout);
            funlockfile(stdout);
        }
    }
    deliver(report, true);
}

void report_refresh(const struct report *report)
{
    if (output.wanted)
        deliver(report, false);
}
