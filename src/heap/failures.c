#include "heap/failures.h"

#include "driver/context.h"
#include "driver/memory.h"
#include "gpu/holders.h"
#include "heap/charges.h"
#include "heap/counters.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "heap/sharing.h"
#include "heap/thread_cache.h"
#include "options/active.h"
#include "os/cell.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/held_message.h"
#include "os/host_memory.h"
#include "os/lock.h"
#include "os/message.h"

#include <errno.h>
#include <stdio.h>

#define FIRST_PAUSE (10 * SECOND)
#define QUIET_TIME (60 * SECOND)
#define TIME_TO_RECOVER SECOND

struct failure {
    size_t size;
    const struct device *device; /* NULL for host memory */
    const struct stats *stats;
    size_t memory, limit;
    bool splits;
};

/* A program that probes for memory fails in bursts, or all the time. So messages come ever more
 * rarely, until there has been no failure for a while. But a probe must not hide the failure of a
 * program that has since filled the card. */
static struct pace {
    uint64_t last_failure, next_message, pause;
    uint64_t unexplained;
    size_t most_live[KIND_COUNT]; /* at any message */
} pace;

static RESET_IN_CHILD struct {
    const struct stats *stats; /* NULL if no message is held */
    uint64_t recovered_at;     /* its cumulative bytes, once as many have been served as failed */
    uint64_t deadline;
    struct pace pace_before;
} held;

void failures_settle_unlocking(void)
{
    if (!held.stats)
        return;
    thread_caches_report_counts();
    bool has_recovered = held.stats->cumulative_bytes >= held.recovered_at;
    if (has_recovered)
        pace = held.pace_before;
    held.stats = NULL;
    struct message_line line;
    if (held_message_take(&line) && !has_recovered) {
        lock_release();
        message_write(&line);
        lock_take();
    }
}

void failures_settle_if_due_unlocking(void)
{
    if (read_clock(CLOCK_MONOTONIC) >= held.deadline)
        failures_settle_unlocking();
}

static bool is_time_to_explain(const struct failure *failure)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    size_t live = failure->stats->live_bytes;
    size_t *most_live = &pace.most_live[failure->stats->kind];
    bool was_quiet = pace.pause == 0 || now - pace.last_failure > QUIET_TIME;
    bool has_grown = live > *most_live + smaller(failure->memory, failure->limit) / 8;
    pace.last_failure = now;
    if (!was_quiet && !has_grown && now < pace.next_message) {
        pace.unexplained++;
        return false;
    }
    *most_live = larger(was_quiet ? 0 : *most_live, live);
    pace.pause = was_quiet ? FIRST_PAUSE : has_grown ? pace.pause : 2 * pace.pause;
    pace.next_message = now + pace.pause;
    return true;
}

struct phrase {
    char text[256];
};

static struct phrase cause_of(const struct failure *failure)
{
    struct phrase phrase = {"No cupool limit was the cause."};
    if (reclaim_attempt().at_limit && failure->size <= failure->memory)
        snprintf(phrase.text, sizeof phrase.text, "The cause is CUPOOL_%s_LIMIT, which is %s.",
                 failure->device ? "DEVICE" : "PINNED", bytes_text(failure->limit).text);
    return phrase;
}

static struct phrase gaps_beside(const struct failure *failure)
{
    struct phrase phrase = {""};
    size_t gaps = excess(failure->stats->reserved_bytes, failure->stats->live_bytes);
    if (failure->splits && gaps >= DRIVER_CHUNK)
        snprintf(phrase.text, sizeof phrase.text,
                 " The gaps that CUPOOL_SPLIT leaves between live blocks hold %s.",
                 bytes_text(gaps).text);
    return phrase;
}

/* SIZE_MAX if it is unknown. Call it without the lock. */
static size_t free_memory_of(const struct failure *failure)
{
    struct current current;
    if (!failure->device)
        return host_memory_read().available;
    bool is_current = driver_current(&current) == CUDA_SUCCESS &&
                      driver_current_device() == failure->device->ordinal;
    return is_current ? driver_free_memory(current.handle) : SIZE_MAX;
}

static struct phrase room_left(const struct failure *failure, size_t free_bytes)
{
    const struct device *device = failure->device;
    struct cell holder = device ? cell_of("device %d", device->ordinal) : cell_of("the host");
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s has %s free of %s", holder.text,
             free_bytes == SIZE_MAX ? "an unknown part" : bytes_text(free_bytes).text,
             bytes_text(failure->memory).text);
    return phrase;
}

/* Lists every kind that draws on the same memory. */
static struct phrase live_beside(const struct failure *failure)
{
    struct phrase phrase = {"nothing"};
    size_t length = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct stats *stats = counters_of(kind, failure->device);
        if (stats && stats->device == failure->stats->device && stats->live_count > 0 &&
            length < sizeof phrase.text)
            length += (size_t)snprintf(
                phrase.text + length, sizeof phrase.text - length, "%s%s in %zu %s block%s",
                length > 0 ? " and " : "", bytes_text(stats->live_bytes).text,
                (size_t)stats->live_count, kind_name(kind), stats->live_count == 1 ? "" : "s");
    }
    return phrase;
}

static void explain_unlocking(const struct failure *failure, struct pace pace_before)
{
    thread_caches_flush();
    struct phrase live = live_beside(failure);
    size_t own_bytes = failure->device ? sharing_held_bytes(failure->device) : 0;
    struct phrase gaps = gaps_beside(failure);
    struct phrase since = {""};
    if (pace.unexplained > 0)
        snprintf(since.text, sizeof since.text, " Failures since the last message: %zu.",
                 (size_t)pace.unexplained);
    pace.unexplained = 0;
    uint64_t recovered_at = failure->stats->cumulative_bytes + failure->size;
    lock_release();
    size_t free_bytes = free_memory_of(failure);
    struct holders_text others = {""};
    if (failure->device)
        others = holders_describe(failure->device, excess(failure->memory, free_bytes), own_bytes);
    struct message_line line;
    message_format(
        &line,
        "out of memory for %s of %s memory. Live: %s. cupool gave back %s that was idle, and "
        "%s.%s %s%s%s",
        bytes_text(failure->size).text, kind_name(failure->stats->kind), live.text,
        bytes_text(reclaim_attempt().released_bytes).text, room_left(failure, free_bytes).text,
        others.text, cause_of(failure).text, gaps.text, since.text);
    lock_take();

    bool may_recover = failure->size < smaller(failure->memory, failure->limit);
    /* Without the scavenger, or after the exit, nobody would come back for it in time. */
    if (!may_recover || held.stats || !options_want_scavenger() || exit_has_begun()) {
        lock_release();
        message_write(&line);
        lock_take();
        return;
    }
    held.stats = failure->stats;
    held.recovered_at = recovered_at;
    held.deadline = read_clock(CLOCK_MONOTONIC) + TIME_TO_RECOVER;
    held.pace_before = pace_before;
    held_message_put(&line);
}

void heap_note_failure(enum kind kind, size_t size, CUresult error)
{
    heap_note_failure_on(NO_DEVICE, kind, size, error);
}

void heap_note_failure_on(int ordinal, enum kind kind, size_t size, CUresult error)
{
    int programs_errno = errno;
    const struct stack *stack = stacks_current();
    lock_take();
    const struct device *device = ordinal == NO_DEVICE ? counters_current_device_unlocking(kind)
                                                       : device_get_unlocking(ordinal);
    if (error == CUDA_ERROR_OUT_OF_MEMORY)
        charges_note_shortage_unlocking(device);
    const struct account *account = kind_is_external(kind) ? NULL : account_shared(kind, device);
    struct failure failure = {.size = size,
                              .device = device,
                              .stats = counters_of(kind, device),
                              .memory = device ? device->memory : account_of_host()->memory,
                              .limit = account ? account->limit : UNLIMITED,
                              .splits = account && account->splits};
    if (failure.stats) {
        struct traced_pool traced = {
            .kind = kind, .device = failure.stats->device, .memory = failure.memory};
        trace_failure(&traced, size, stack, error);
        failures_settle_unlocking();
        struct pace pace_before = pace;
        if (error == CUDA_ERROR_OUT_OF_MEMORY && active_options->oom_message &&
            is_time_to_explain(&failure))
            explain_unlocking(&failure, pace_before);
    }
    reclaim_begin_attempt();
    lock_release();
    errno = programs_errno;
}
