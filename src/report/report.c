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

/* How long the exit waits for a running report that is stuck in a file system. */
#define PATIENCE (5 * SECOND)

static struct outlet {
    bool wanted, json;
    const char *pattern; /* NULL for stderr */
    char *path;
    char *beside; /* for when another process has the first */
    atomic_bool ending;

    pthread_mutex_t writing; /* guards the rest */
    struct file_claim claim;
    bool moved_beside, has_complained;
} outlet;

/* /dev/stdout may be a file with the program's output in it, which opening would overwrite. */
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
                                  : file_replace(path, text, length, started, &outlet.claim);
}

/* A NULL path is stderr. A single write keeps the reports of several ranks from interleaving. */
static int write_report(const char *path, const struct report *report)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return ENOMEM;
    (outlet.json ? emit_json : emit_text)(out, report);
    int error =
        fclose(out) == 0 ? write_text(path, text, length, report->process->started) : ENOMEM;
    free(text);
    return error;
}

static int write_own_file(const struct report *report)
{
    if (!outlet.path || !outlet.beside)
        return ENOMEM;
    if (outlet.moved_beside)
        return write_report(outlet.beside, report);
    int error = write_report(outlet.path, report);
    if (error != EEXIST)
        return error;
    error = write_report(outlet.beside, report);
    outlet.moved_beside = error == 0;
    if (error == 0)
        message("another process has just written %s, so this report is in %s (%%p in "
                "CUPOOL_STATS gives each process a file)",
                outlet.path, outlet.beside);
    return error;
}

static void complain(const char *path, const char *cause, const char *outcome)
{
    message("can't write the report to %.2000s: %s; %s", path ? path : outlet.pattern, cause,
            outcome);
}

static void deliver_to_path(const struct report *report, bool asked_for)
{
    int error = write_own_file(report);
    if (error == 0)
        return;
    const char *path = outlet.moved_beside ? outlet.beside : outlet.path;
    if (asked_for) {
        complain(path, strerror(error), "it follows here");
        write_report(NULL, report);
    } else if (!outlet.has_complained) {
        outlet.has_complained = true;
        complain(path, strerror(error), "trying again at each interval, quietly");
    }
}

static void deliver(const struct report *report, bool asked_for)
{
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + PATIENCE);
    if (pthread_mutex_timedlock(&outlet.writing, &deadline) != 0) {
        if (!report->running && outlet.pattern)
            complain(outlet.path, "an earlier write has not finished", "it follows here");
        if (!report->running)
            write_report(NULL, report);
        return;
    }
    bool outdated = report->running && outlet.ending;
    if (!outdated && outlet.pattern)
        deliver_to_path(report, asked_for);
    else if (!outdated)
        write_report(NULL, report);
    pthread_mutex_unlock(&outlet.writing);
}

enum destination report_prepare(const struct report_target *target, const struct process *process)
{
    outlet = (struct outlet){.writing = PTHREAD_MUTEX_INITIALIZER};
    if (target->where == REPORT_OFF || (target->where == REPORT_RANK_0 && process->rank > 0))
        return TO_NOWHERE;
    outlet.wanted = true;
    if (target->where != REPORT_FILE)
        return TO_STREAM;

    const char *dot = strrchr(target->path, '.');
    outlet.json = dot && is_one_of(dot, ".json");
    outlet.pattern = target->path;
    /* Now, since they depend on the environment, which another thread can't safely read. */
    outlet.path = path_for(target->path, process, false);
    outlet.beside = path_for(target->path, process, true);
    struct stat file;
    return outlet.path && !is_stream(outlet.path, &file) ? TO_FILE : TO_STREAM;
}

void report_deliver(const struct report *report)
{
    if (!outlet.wanted)
        return;
    if (!report->running) {
        outlet.ending = true;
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
    if (outlet.wanted)
        deliver(report, false);
}
