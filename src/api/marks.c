/* Numbers the program's marks. They are counted from the start of the process, when the one lock
 * doesn't exist yet, so the counts have a mutex of their own. It comes before that lock. */
#define HASH_NONFATAL_OOM 1

#include "api/trace.h"
#include "os/guard.h"
#include "os/lock.h"
#include "trace/events.h"

#include <errno.h>
#include <uthash.h>

struct mark {
    UT_hash_handle hh;
    uint64_t count;
    char name[];
};

static struct guard guard = GUARD_INITIALIZER;
static struct mark *marks;

/* NULL if the host is out of memory. */
static struct mark *find_or_add(const char *name)
{
    unsigned length = (unsigned)strnlen(name, TRACE_TEXT_LIMIT);
    struct mark *mark;
    HASH_FIND(hh, marks, name, length, mark);
    if (mark)
        return mark;
    mark = calloc(1, sizeof *mark + length);
    if (mark) {
        memcpy(mark->name, name, length);
        HASH_ADD_KEYPTR(hh, marks, mark->name, length, mark);
    }
    return mark;
}

static void count_and_write(const char *name)
{
    struct mark *mark = find_or_add(name);
    if (!mark)
        return;
    mark->count++;
    if (!tracing)
        return;
    lock_take();
    trace_mark(name, mark->count);
    lock_release();
}

void cupool_trace_mark(const char *name)
{
    if (!name || lock_was_interrupted() || !trace_is_asked_for())
        return;
    int programs_errno = errno;
    guard_take(&guard);
    count_and_write(name);
    guard_release(&guard);
    errno = programs_errno;
}
