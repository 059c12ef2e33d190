/* Explains an allocation that has failed for good. */
#include "driver/memory.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/reclaim.h"
#include "os/cell.h"
#include "os/host_memory.h"
#include "os/message.h"

#include <errno.h>
#include <stdio.h>

#define FIRST_PAUSE (10 * SECOND)
#define CALM (60 * SECOND)

/* A program that probes fails in bursts, or all the time. So messages come ever more rarely, until
 * there has been no failure for a while. But a probe must not hide the failure of a program that
 * has since filled the card. */
static struct {
    uint64_t last_failure, next_message, pause;
    uint64_t unexplained;
    size_t most_live[KIND_COUNT]; /* at any message */
} pace;

static bool is_time_to_explain(const struct account *account)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    bool was_calm = pace.pause == 0 || now - pace.last_failure > CALM;
    size_t *most_live = &pace.most_live[account->stats.kind];
    bool has_grown =
        account->stats.live_bytes > *most_live + smaller(account->memory, account->limit) / 8;
    pace.last_failure = now;
    if (!was_calm && !has_grown && now < pace.next_message) {
        pace.unexplained++;
        return false;
    }
    *most_live = larger(was_calm ? 0 : *most_live, account->stats.live_bytes);
    pace.pause = was_calm ? FIRST_PAUSE : has_grown ? pace.pause : 2 * pace.pause;
    pace.next_message = now + pace.pause;
    return true;
}

struct phrase {
    char text[160];
};

static struct phrase cause_of(const struct account *account, size_t size)
{
    struct phrase phrase = {"No cupool limit was the cause."};
    if (own_attempt.at_limit && size <= account->memory)
        snprintf(phrase.text, sizeof phrase.text, "The cause is CUPOOL_%s_LIMIT, which is %s.",
                 account == &heap.pinned ? "PINNED" : "DEVICE", bytes_text(account->limit).text);
    return phrase;
}

/* Call it unlocked. */
static struct phrase free_memory_of(enum kind kind, int device, size_t memory)
{
    struct current current;
    size_t free_bytes = kind == KIND_PINNED ? host_memory_read().available
                        : driver_current(&current) == CUDA_SUCCESS
                            ? driver_free_memory(current.handle)
                            : SIZE_MAX;
    struct cell holder = kind == KIND_PINNED ? cell_of("the host") : cell_of("device %d", device);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s has %s free of %s", holder.text,
             free_bytes == SIZE_MAX ? "an unknown part" : bytes_text(free_bytes).text,
             bytes_text(memory).text);
    return phrase;
}

/* The kinds on a device draw on the same memory. */
static struct phrase live_beside(const struct account *account)
{
    const struct device *device;
    LL_SEARCH_SCALAR(heap.devices, device, ordinal, account->stats.device);
    struct phrase phrase = {"nothing"};
    size_t length = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct stats *stats = device ? &device->accounts[kind].stats : &account->stats;
        if (stats->kind == kind && stats->live_count > 0 && length < sizeof phrase.text)
            length += (size_t)snprintf(
                phrase.text + length, sizeof phrase.text - length, "%s%s in %zu %s block%s",
                length > 0 ? " and " : "", bytes_text(stats->live_bytes).text,
                (size_t)stats->live_count, kind_name(kind), stats->live_count == 1 ? "" : "s");
    }
    return phrase;
}

/* May unlock. */
static void explain(const struct account *account, size_t size)
{
    lanes_recall();
    enum kind kind = account->stats.kind;
    struct phrase live = live_beside(account);
    struct phrase cause = cause_of(account, size);
    struct phrase since = {""};
    if (pace.unexplained > 0)
        snprintf(since.text, sizeof since.text, " Failures since the last message: %zu.",
                 (size_t)pace.unexplained);
    pace.unexplained = 0;
    heap_unlock();
    int programs_errno = errno;
    message("out of memory for %s of %s memory. Live: %s. cupool gave back %s that was idle, and "
            "%s. %s%s",
            bytes_text(size).text, kind_name(kind), live.text,
            bytes_text(own_attempt.reclaimed_bytes).text,
            free_memory_of(kind, account->stats.device, account->memory).text, cause.text,
            since.text);
    errno = programs_errno;
    heap_lock();
}

void heap_note_failure(enum kind kind, size_t size, CUresult error)
{
    heap_lock();
    const struct account *account = contexts_current_account(kind);
    if (account)
        journal_failure((struct subject){.account = account, .size = size}, error);
    if (account && error == CUDA_ERROR_OUT_OF_MEMORY && heap.options->oom_message &&
        is_time_to_explain(account))
        explain(account, size);
    own_attempt = (struct attempt){0};
    heap_unlock();
}
