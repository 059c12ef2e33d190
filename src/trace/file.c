#include "trace/file.h"

#include "os/claim.h"
#include "os/descriptors.h"
#include "os/message.h"
#include "os/path.h"
#include "os/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LENGTH_ROOM = 3, END_ROOM = 32 };

/* Beside errno values. */
enum { NOT_A_TRACE = -1 };

/* The signal for asynchronous I/O, which the trace doesn't use. No program would choose this one.
 */
enum { MARK = SIGSTOP };

/* Far above the numbers that a program gets or picks, and below the usual limit. */
enum { HIGH_DESCRIPTOR = 900 };

atomic_bool tracing;

static struct {
    int descriptor;
    char path[PATH_ROOM];
    size_t size, limit;
    uint64_t opened_at, last_event;
    unsigned char record[LENGTH_ROOM + TRACE_RECORD_LIMIT];
    unsigned char *end;
    unsigned char buffer[LENGTH_ROOM + TRACE_RECORD_LIMIT];
    size_t buffered;
} file;

/* The program may have closed the descriptor, and got its number for a file of its own. That may
 * even have the same inode, if the trace was deleted. So the open file is told by a mark. */
static bool is_still_open(void)
{
    int programs_errno = errno;
    bool same = fcntl(file.descriptor, F_GETSIG) == MARK;
    errno = programs_errno;
    return same;
}

void trace_close(void)
{
    if (tracing && is_still_open()) {
        claim_stamp(file.descriptor);
        close(file.descriptor);
    }
    tracing = false;
}

void trace_abandon(int error)
{
    if (tracing)
        message("can't write to %.2000s: %s; the trace stops here, and the program goes on",
                file.path, strerror(error));
    trace_close();
}

void trace_write_out(void)
{
    size_t count = file.buffered;
    file.buffered = 0;
    if (!tracing || count == 0)
        return;
    int error =
        is_still_open() ? write_all(file.descriptor, (const char *)file.buffer, count) : EBADF;
    if (error != 0)
        trace_abandon(error);
}

static void append(const void *bytes, size_t count)
{
    if (count > sizeof file.buffer - file.buffered)
        trace_write_out();
    memcpy(file.buffer + file.buffered, bytes, count);
    file.buffered += count;
    file.size += count;
}

size_t trace_size(void)
{
    return file.size;
}

size_t trace_room(void)
{
    return excess(file.limit, file.size + END_ROOM);
}

uint64_t trace_age(void)
{
    return read_clock(CLOCK_MONOTONIC) - file.opened_at;
}

uint32_t trace_own_thread(void)
{
    static _Thread_local uint32_t id;
    return id ? id : (id = (uint32_t)syscall(SYS_gettid));
}

void trace_begin(enum record_type type)
{
    file.end = trace_put_number(file.record + LENGTH_ROOM, type);
}

void trace_number(uint64_t number)
{
    file.end = trace_put_number(file.end, number);
}

void trace_text(const void *text, size_t length)
{
    length = smaller(length, TRACE_TEXT_LIMIT);
    trace_number(length);
    file.end = mempcpy(file.end, text, length);
}

static void begin_event(uint64_t time, enum record_type type, uint64_t thread)
{
    trace_begin(type);
    trace_number(excess(time, file.last_event));
    trace_number(thread);
    file.last_event = larger(time, file.last_event);
}

/* Returns where the whole record starts. */
static const unsigned char *seal(void)
{
    unsigned char *body = file.record + LENGTH_ROOM;
    size_t length = (size_t)(file.end - body);
    *file.end++ = trace_check_byte(body, length);
    unsigned char prefix[LENGTH_ROOM];
    size_t prefix_size = (size_t)(trace_put_number(prefix, length + 1) - prefix);
    return memcpy(body - prefix_size, prefix, prefix_size);
}

void trace_finish(void)
{
    if (!tracing)
        return;
    const unsigned char *start = seal();
    bool fits = (size_t)(file.end - start) <= trace_room();
    if (!fits) {
        begin_event(read_clock(CLOCK_MONOTONIC), RECORD_END, 0);
        trace_number(ENDING_LIMIT);
        start = seal();
    }
    append(start, (size_t)(file.end - start));
    if (fits)
        return;
    trace_write_out();
    if (tracing) {
        message(
            "%.2000s has reached the %zu bytes of CUPOOL_TRACE_LIMIT; the trace stops here, and "
            "the program goes on",
            file.path, file.limit);
        trace_close();
    }
}

void trace_event(enum record_type type, uint64_t thread, const uint64_t *fields, size_t count)
{
    trace_event_at(read_clock(CLOCK_MONOTONIC), type, thread, fields, count);
}

void trace_event_at(uint64_t time, enum record_type type, uint64_t thread, const uint64_t *fields,
                    size_t count)
{
    begin_event(time, type, thread);
    for (size_t i = 0; i < count; i++)
        trace_number(fields[i]);
    trace_finish();
}

static bool holds_a_trace(const char *path)
{
    char start[TRACE_MAGIC_SIZE];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t count = read(descriptor, start, sizeof start);
    close(descriptor);
    return count >= 0 && memcmp(start, TRACE_MAGIC, (size_t)count) == 0;
}

/* Empties a trace that an earlier run has left. Returns 0, or EEXIST for one of this run. */
static int claim(const struct process *process)
{
    struct stat status;
    if (fstat(file.descriptor, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return fcntl(file.descriptor, F_SETFL, 0) == 0 ? 0 : errno;
    enum claim answer = claim_file(file.descriptor, file.path, process->started, &status);
    if (answer == CLAIM_IN_USE)
        return EEXIST;
    if (status.st_size == 0)
        return 0;
    /* `cupool run --trace ./app INPUT` must not cost the user their program. */
    if (!holds_a_trace(file.path))
        return NOT_A_TRACE;
    if (answer == CLAIM_WRITTEN_IN_RUN)
        return EEXIST;
    return ftruncate(file.descriptor, 0) == 0 ? 0 : errno;
}

static int open_file(const struct process *process)
{
    if (!descriptors_allow_path(file.path))
        return EBADF;
    /* Without O_NONBLOCK, a FIFO that nobody reads would stop the program. */
    int lowest = open(file.path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (lowest < 0)
        return errno;
    file.descriptor = fcntl(lowest, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    /* Under a low limit, it must still not stand in for a standard stream that is closed. */
    if (file.descriptor < 0)
        file.descriptor = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(lowest);
    if (file.descriptor < 0)
        return EMFILE;
    int error = fcntl(file.descriptor, F_SETSIG, MARK) == 0 ? claim(process) : errno;
    if (error != 0)
        close(file.descriptor);
    return error;
}

/* Takes the first name that no other process of the run has. */
static int open_own_file(const char *pattern, const struct process *process)
{
    struct own_path path = path_for(pattern, process);
    int error = path.first ? EEXIST : ENOMEM;
    unsigned choice = 0;
    for (; error == EEXIST && choice <= PATH_CHOICES; choice++) {
        path_choose(&path, choice, file.path);
        error = open_file(process);
    }
    free(path.first);
    if (error == 0 && choice > 1)
        message("another program of this run has the file of CUPOOL_TRACE, so this one's trace is "
                "%.2000s (%%h and %%p give each process a file)",
                file.path);
    return error;
}

static void add_string(const char *text)
{
    trace_text(text, strlen(text));
}

static void write_header(const struct process *process)
{
    unsigned char header[TRACE_MAGIC_SIZE + 2] = TRACE_MAGIC;
    append(header, (size_t)(trace_put_number(header + TRACE_MAGIC_SIZE, TRACE_VERSION) - header));

    file.opened_at = file.last_event = read_clock(CLOCK_MONOTONIC);
    trace_begin(RECORD_PROCESS);
    trace_number((uint64_t)process->pid);
    trace_number(process->rank == NO_RANK ? 0 : (uint64_t)process->rank + 1);
    trace_number(read_clock(CLOCK_REALTIME));
    add_string(process->host);
    add_string(process->command ? process->command : "");
    trace_finish();

    for (const struct option_row *row = option_table; row->name; row++) {
        const char *value = getenv(row->name);
        if (!value)
            continue;
        trace_begin(RECORD_SETTING);
        add_string(row->name);
        add_string(value);
        trace_finish();
    }
}

void trace_open(const struct options *options, const struct process *process)
{
    int error = open_own_file(options->trace, process);
    if (error != 0) {
        message("can't write a trace to %.2000s: %s; going on without one",
                *file.path ? file.path : options->trace,
                error == NOT_A_TRACE ? "it holds something else" : strerror(error));
        return;
    }
    tracing = true;
    /* So that even a tiny limit leaves a trace that opens. */
    file.limit = UNLIMITED;
    write_header(process);
    trace_write_out();
    file.limit = options->trace_limit;
}
