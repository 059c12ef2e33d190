/* Numbers the program's marks. They are counted from the start of the process, when the one lock
 * doesn't exist yet, so the counts have a mutex of their own. It comes before that lock. */
#include "api/trace.h"
#include "containers/text_map.h"
#include "os/guard.h"
#include "os/lock.h"
#include "trace/inner.h"

#include <errno.h>

static struct guard guard = GUARD_INITIALIZER;
static struct text_map counts;

static void count_and_write(const char *name)
{
    struct text_entry *mark = text_map_add(&counts, name, TRACE_TEXT_LIMIT);
    if (mark)
        trace_mark(name, ++mark->value);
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
