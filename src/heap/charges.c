#include "heap/charges.h"

#include "driver/context.h"
#include "driver/nvml.h"
#include "external/counts.h"
#include "external/refresh.h"
#include "gpu/contexts.h"
#include "heap/account.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/ration.h"
#include "trace/events.h"

#include <stdlib.h>
#include <utlist.h>

/* No context is smaller. */
#define LEAST_CONTEXT (32 * MIB)

/* A call of the program waits for a second reading only if the rest has changed by more. */
#define SMALL_CHANGE (32 * MIB)
#define SETTLING_TIME (5 * MILLISECOND)

enum { MOST_READINGS = 4 };

/* The readings that one sample has taken so far. */
struct attempt {
    unsigned readings;
    bool has_rest;
    int64_t rest;
};

/* One for each device that has had a context. It lasts until the process ends. */
struct gauge {
    struct gauge *next;
    const struct device *device;
    struct nvml_device nvml;

    /* As of the last sample. */
    size_t bytes;
    int64_t rest;
    bool was_listed; /* ever */

    /* For the next sample. */
    enum charge_cause cause;
    const struct stack *stack;
    uint64_t blames;

    uint64_t version; /* counts what outdates a reading that is under way */
    unsigned changes; /* of contexts, under way */
    bool has_ended;
    struct attempt routine;
};

static RESET_IN_CHILD struct gauge *gauges;
static RESET_IN_CHILD atomic_bool is_blind;

/* NVML can take milliseconds, and holds locks of the driver meanwhile. */
static struct ration for_routine = {.one_in = 100};
static struct ration for_slow_calls = {.one_in = 400, .burst = 100 * MILLISECOND};
static struct ration for_shortages = {.one_in = 400, .burst = 100 * MILLISECOND};

bool charges_are_sampled(void)
{
    return tracing && !is_blind;
}

static void give_up(enum blind_spot spot)
{
    if (!atomic_exchange(&is_blind, true))
        trace_blind_spot(spot, NULL);
}

static struct gauge *gauge_of(const struct device *device)
{
    ASSERT(lock_is_held());
    struct gauge *gauge;
    LL_SEARCH_SCALAR(gauges, gauge, device, device);
    return gauge;
}

bool charges_know(const struct device *device)
{
    return gauge_of(device) != NULL;
}

static bool has_context(const struct device *device)
{
    const struct context *context;
    LL_SEARCH_SCALAR(contexts_first(), context, device, device);
    return context != NULL;
}

struct traced_memory {
    size_t bytes;
    bool is_growing;
};

static struct traced_memory traced_on(const struct device *device)
{
    struct traced_memory traced = {0};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!kind_is_charged(kind))
            continue;
        const struct account *account = account_find_shared(kind, device);
        const struct external_counts *counts = external_counts_find(kind, device);
        if (account) {
            traced.bytes += account->stats.reserved_bytes;
            traced.is_growing |= account->booked_bytes > 0;
        }
        if (counts)
            traced.bytes +=
                larger(counts->stats.reserved_bytes + counts->stats.created_reserved_bytes,
                       counts->stats.live_bytes);
    }
    return traced;
}

struct reading {
    bool has_answer;
    bool is_steady; /* the traced memory was seen to stay as it was */
    size_t bytes;
    int64_t rest;
};

static struct reading read_unlocking(const struct gauge *gauge)
{
    struct reading reading;
    external_refresh_unlocking();
    struct traced_memory before = traced_on(gauge->device);
    lock_release();
    reading.has_answer = nvml_own_bytes(&gauge->nvml, &reading.bytes);
    lock_take();
    external_refresh_unlocking();
    struct traced_memory after = traced_on(gauge->device);
    reading.is_steady = before.bytes == after.bytes && !before.is_growing && !after.is_growing;
    reading.rest = (int64_t)reading.bytes - (int64_t)after.bytes;
    return reading;
}

static bool may_sample(const struct gauge *gauge)
{
    return charges_are_sampled() && gauge->changes == 0 && !gauge->has_ended &&
           (gauge->bytes > 0 || has_context(gauge->device));
}

static void blame(struct gauge *gauge, enum charge_cause cause, const struct stack *stack)
{
    gauge->blames++;
    if (gauge->cause == CHARGE_CONTEXT)
        return;
    gauge->cause = cause;
    gauge->stack = stack;
}

/* `blames` is the count from before the reading, which may have missed what a later call took. */
static void record(struct gauge *gauge, struct reading reading, uint64_t blames)
{
    if (reading.bytes != gauge->bytes || trace_lacks_a_charge())
        trace_charge(gauge->device->ordinal, reading.bytes, gauge->cause, gauge->stack);
    gauge->bytes = reading.bytes;
    gauge->rest = reading.rest;
    gauge->was_listed = true;
    gauge->version++;
    gauge->routine = (struct attempt){0};
    if (gauge->blames == blames)
        gauge->stack = NULL;
    gauge->cause = gauge->blames == blames ? CHARGE_ROUTINE : CHARGE_SLOW_CALL;
}

enum doubt { DOUBT_ANY_CHANGE, DOUBT_LARGE_CHANGES, DOUBT_NOTHING };

/* Takes one reading, and returns whether the attempt is over. */
static bool try_unlocking(struct gauge *gauge, struct attempt *attempt, enum doubt doubt)
{
    if (!may_sample(gauge))
        return true;
    uint64_t version = gauge->version;
    uint64_t blames = gauge->blames;
    struct reading reading = read_unlocking(gauge);
    if (gauge->version != version)
        return false;
    if (!gauge->was_listed && reading.bytes == 0)
        give_up(BLIND_NOT_LISTED);
    if (!reading.has_answer || is_blind)
        return true;

    size_t change = (size_t)llabs(reading.rest - gauge->rest);
    bool is_confirmed = change <= (doubt == DOUBT_LARGE_CHANGES ? SMALL_CHANGE : 0) ||
                        (attempt->has_rest && attempt->rest == reading.rest);
    *attempt = (struct attempt){attempt->readings + 1, reading.is_steady, reading.rest};
    if (!(reading.is_steady && is_confirmed) && doubt != DOUBT_NOTHING)
        return false;
    record(gauge, reading, blames);
    return true;
}

/* If the memory doesn't hold still, it leaves the sample and its cause to the routine. */
static void sample_now_unlocking(struct gauge *gauge)
{
    struct attempt attempt = {0};
    for (int i = 1; !try_unlocking(gauge, &attempt, DOUBT_LARGE_CHANGES) && i < MOST_READINGS;
         i++) {
        lock_release();
        sleep_for(SETTLING_TIME);
        lock_take();
    }
}

static void sample_within_unlocking(struct gauge *gauge, struct ration *ration)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (!ration_allows(ration, now))
        return;
    sample_now_unlocking(gauge);
    ration_spend(ration, now);
}

/* Comes before the device's first context. NULL if there will be no samples. */
static struct gauge *open_unlocking(const struct device *device)
{
    struct gauge opened = {.device = device};
    size_t bytes = 0;
    lock_release();
    bool has_nvml = nvml_open_device(device->ordinal, &opened.nvml);
    nvml_own_bytes(&opened.nvml, &bytes);
    bool is_in_use = driver_primary_is_active(device->ordinal);
    lock_take();
    if (gauge_of(device))
        return gauge_of(device);

    /* In a pid namespace NVML may give the host's pids, where ours is another process's. */
    bool is_anothers =
        !is_in_use && !has_context(device) && bytes >= traced_on(device).bytes + LEAST_CONTEXT;
    if (!has_nvml || is_anothers) {
        give_up(has_nvml ? BLIND_NOT_LISTED : BLIND_NO_NVML);
        return NULL;
    }
    struct gauge *gauge = malloc(sizeof *gauge);
    if (gauge) {
        *gauge = opened;
        LL_APPEND(gauges, gauge);
    }
    return gauge;
}

bool charges_begin_change_unlocking(const struct device *device)
{
    if (!charges_are_sampled())
        return false;
    struct gauge *gauge = gauge_of(device);
    if (gauge)
        sample_now_unlocking(gauge);
    else
        gauge = open_unlocking(device);
    if (!gauge)
        return false;
    gauge->changes++;
    gauge->version++;
    return true;
}

void charges_end_change_unlocking(const struct device *device, const struct stack *stack)
{
    struct gauge *gauge = gauge_of(device);
    gauge->changes--;
    gauge->version++;
    /* The trace leaves out the teardown at exit, so the figure can't be compared any more. */
    gauge->has_ended |= exit_has_begun();
    blame(gauge, CHARGE_CONTEXT, stack);
    sample_now_unlocking(gauge);
}

void charges_blame_call_unlocking(const struct device *device, const struct stack *stack)
{
    struct gauge *gauge = gauge_of(device);
    if (!gauge)
        return;
    blame(gauge, CHARGE_SLOW_CALL, stack);
    sample_within_unlocking(gauge, &for_slow_calls);
}

void charges_note_shortage_unlocking(const struct device *device)
{
    struct gauge *gauge = gauge_of(device);
    if (gauge)
        sample_within_unlocking(gauge, &for_shortages);
}

void charges_sample_routinely_unlocking(void)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (exit_has_begun() || !ration_allows(&for_routine, now))
        return;
    struct gauge *gauge;
    LL_FOREACH (gauges, gauge) {
        /* A rest that never holds still, as one that leaks, has to show too. */
        bool is_overdue = gauge->routine.readings + 1 >= MOST_READINGS;
        try_unlocking(gauge, &gauge->routine, is_overdue ? DOUBT_NOTHING : DOUBT_ANY_CHANGE);
    }
    ration_spend(&for_routine, now);
}

void charges_sample_finally_unlocking(void)
{
    struct gauge *gauge;
    LL_FOREACH (gauges, gauge)
        sample_now_unlocking(gauge);
}
