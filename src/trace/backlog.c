#include "trace/backlog.h"

#include "os/debug.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/units.h"
#include "trace/changes.h"
#include "trace/file.h"

/* Ticks may be held up, or have no thread. */
#define LONGEST_WAIT SECOND

/* That is 160,000 events a second, at one tick in 100 ms. */
enum { CAPACITY = 1 << 14 };

/* A record has at most 50 bytes, so a backlog takes at most a quarter of the trace's room. */
enum { ROOM_FOR_EACH = 200 };

static struct waiting_event events[CAPACITY]; /* a ring */
static atomic_size_t added, handled;
static atomic_size_t most_waiting; /* as the room allowed when it was last emptied */

/* A child has no trace, but a signal handler may have forked while its thread waited for this. */
static RESET_IN_CHILD pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

bool backlog_add(const struct waiting_event *event)
{
    ASSERT(lock_none_is_held());
    mutex_take(&adding);
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    size_t oldest = handled;
    size_t next = added;
    bool is_accepted = next == oldest || (next - oldest < most_waiting &&
                                          now - events[oldest % CAPACITY].time < LONGEST_WAIT);
    if (is_accepted) {
        events[next % CAPACITY] = *event;
        events[next % CAPACITY].thread = trace_own_thread();
        events[next % CAPACITY].time = now;
        atomic_store_explicit(&added, next + 1, memory_order_release);
        /* Or the next call would wait for the memory, when it releases the mutex. */
        __builtin_prefetch(&events[(next + 2) % CAPACITY], 1);
    }
    mutex_release(&adding);
    return is_accepted;
}

static inline void empty(void (*handle)(const struct waiting_event *event))
{
    ASSERT(lock_is_held());
    size_t end = added;
    for (size_t i = handled; i != end; i++)
        handle(&events[i % CAPACITY]);
    atomic_store_explicit(&handled, end, memory_order_release);
}

static struct block_call call_of(const struct waiting_event *event)
{
    uint64_t detail = OUTCOME_EXTERNAL;
    if (event->type == RECORD_FREE)
        detail = FREE_KIND_PLAIN;
    return (struct block_call){.thread = event->thread,
                               .pool = event->block.pool->number,
                               .address = event->block.address,
                               .size = event->block.size,
                               .stack = event->block.stack,
                               .detail = detail};
}

static void write_in_full(const struct waiting_event *event)
{
    if (event->type == RECORD_MARK) {
        trace_event_at(event->time, event->type, event->thread,
                       TRACE_FIELDS(event->mark.name, event->mark.number));
        return;
    }
    struct block_call call = call_of(event);
    trace_event_at(event->time, event->type, event->thread,
                   TRACE_FIELDS(call.pool, call.address, call.size, call.stack, call.detail));
}

static void record(const struct waiting_event *event)
{
    if (event->type == RECORD_ALLOCATE)
        changes_note_allocation(&event->block.pool->pool, call_of(event));
    else if (event->type == RECORD_FREE)
        changes_note_free(call_of(event));
    else if (changes_are_held())
        changes_hold_mark(event->thread, event->mark.name, event->mark.number);
    if (!changes_are_held())
        write_in_full(event);
}

void backlog_record(void)
{
    empty(record);
    most_waiting = smaller(trace_room() / ROOM_FOR_EACH, CAPACITY);
}

void backlog_finish(void)
{
    empty(write_in_full);
}
