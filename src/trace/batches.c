#include "trace/batches.h"

#include "os/debug.h"
#include "os/units.h"
#include "trace/changes.h"
#include "trace/file.h"

#include <string.h>

#define DAY (SECOND * 60 * 60 * 24)
#define SHORTEST_PAUSE SECOND

/* For the event that follows a batch that it has asked for. */
enum { EVENT_ROOM = 32 };

enum { MOST_FIELDS = 8 };

static struct postponed {
    enum record_type type;
    uint64_t thread, fields[MOST_FIELDS];
    size_t count; /* 0 if there is none */
} postponed[] = {{.type = RECORD_FAILURE}, {.type = RECORD_CALL_FAILURE}, {.type = RECORD_FINDING}};

#define POSTPONED_END (postponed + sizeof postponed / sizeof *postponed)

/* The ages of the trace by which the bytes of each sort of batch will have been earned. */
static uint64_t routine_paid_at, asked_paid_at;

/* How long the room that is left has to last. */
static uint64_t horizon(uint64_t now)
{
    return smaller(10 * now, larger(DAY, now));
}

static uint64_t time_to_earn(size_t bytes, uint64_t now)
{
    double share = (double)bytes / (double)(bytes + trace_room() + 1);
    return (uint64_t)(share * (double)horizon(now));
}

static void write_held(void)
{
    for (struct postponed *event = postponed; event < POSTPONED_END; event++) {
        if (event->count > 0)
            trace_event(event->type, event->thread, event->fields, event->count);
        event->count = 0;
    }
    changes_write();
}

/* Returns its bytes. */
static size_t write_batch(void)
{
    size_t before = trace_size();
    write_held();
    changes_tidy();
    trace_write_out();
    return trace_size() - before;
}

void batches_write_if_due(void)
{
    if (!changes_are_held()) {
        if (trace_size() >= trace_room())
            changes_start_holding();
        return;
    }
    uint64_t now = trace_age();
    /* The next of NVML's samples is worth a short wait. */
    if (now >= routine_paid_at + (changes_lack_a_charge() ? SHORTEST_PAUSE : 0))
        routine_paid_at = now + larger(SHORTEST_PAUSE, time_to_earn(write_batch(), now));
}

bool batches_catch_up(enum need need)
{
    if (!changes_are_held())
        return true;
    uint64_t now = trace_age();
    /* Running ahead by an eighth of the horizon takes about an eighth of the room. */
    if (asked_paid_at > now + horizon(now) / (need == NEED_GREAT ? 8 : 16))
        return false;
    asked_paid_at = larger(asked_paid_at, now) + time_to_earn(write_batch() + EVENT_ROOM, now);
    return true;
}

void batches_postpone(enum record_type type, uint64_t thread, const uint64_t *fields, size_t count)
{
    ASSERT(count <= MOST_FIELDS);
    for (struct postponed *event = postponed; event < POSTPONED_END; event++) {
        if (event->type != type)
            continue;
        event->thread = thread;
        event->count = count;
        memcpy(event->fields, fields, count * sizeof *fields);
    }
}

void batches_finish(void)
{
    if (changes_are_held())
        write_held();
}
