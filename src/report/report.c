#include "report/report.h"

#include "os/message.h"
#include "os/units.h"
#include "report/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0 or an errno value, as do the other writers here. A single write keeps the reports of
 * several ranks from interleaving. */
static int write_report(int descriptor, const struct report *report, bool json)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return ENOMEM;
    (json ? emit_json : emit_text)(out, report);
    int error = fclose(out) == 0 ? write_all(descriptor, text, length) : ENOMEM;
    free(text);
    return error;
}

/* /dev/stdout may be a file with the program's output in it, which opening would overwrite. */
static int standard_stream_at(const char *path)
{
    struct stat wanted;
    struct stat stream;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (stat(path, &wanted) == 0 && fstat(descriptor, &stream) == 0 &&
            wanted.st_dev == stream.st_dev && wanted.st_ino == stream.st_ino)
            return descriptor;
    return -1;
}

/* Empties a file left by an earlier run. One written during this run is another process's. */
static int claim(int descriptor, const struct process *process)
{
    flock(descriptor, LOCK_EX);
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return errno;
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return 0;
    if (nanoseconds_of(file.st_mtim) > process->started)
        return EEXIST;
    return ftruncate(descriptor, 0) == 0 ? 0 : errno;
}

/* The kernel's own stamp can be a tick behind, and so from before a short run began. */
static void stamp(int descriptor)
{
    struct timespec now = timespec_of(read_clock(CLOCK_REALTIME));
    futimens(descriptor, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, now});
}

static int write_file(const char *path, const struct report *report, bool json)
{
    if (!path)
        return ENOMEM;
    if (standard_stream_at(path) >= 0)
        return write_report(standard_stream_at(path), report, json);

    /* Without O_NONBLOCK, a FIFO that nobody reads would keep the program from exiting. */
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor < 0)
        return errno;
    int error = claim(descriptor, report->process);
    if (error == 0)
        error = write_report(descriptor, report, json);
    if (error == 0)
        stamp(descriptor);
    return close(descriptor) == 0 || error != 0 ? error : errno;
}

static void deliver_to_file(const struct report *report, const char *pattern)
{
    const char *dot = strrchr(pattern, '.');
    bool json = dot && is_one_of(dot, ".json");
    char *path = path_for(pattern, report->process, false);
    int error = write_file(path, report, json);
    if (error == EEXIST) {
        char *beside = path_for(pattern, report->process, true);
        error = write_file(beside, report, json);
        if (error == 0)
            message("another process has just written %s, so this report is in %s (%%p in "
                    "CUPOOL_STATS gives each process a file)",
                    path, beside);
        free(beside);
    }
    if (error != 0) {
        message("can't write the report to %.2000s: %s; it follows here", path ? path : pattern,
                strerror(error));
        write_report(STDERR_FILENO, report, json);
    }
    free(path);
}

void report_deliver(const struct report *report, const struct report_target *target)
{
    if (target->where == REPORT_OFF ||
        (target->where == REPORT_RANK_0 && report->process->rank > 0))
        return;

    /* exit() flushes stdout only after this, which would put the report inside a line of it. */
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
    if (target->where == REPORT_FILE)
        deliver_to_file(report, target->path);
    else
        write_report(STDERR_FILENO, report, false);
}
