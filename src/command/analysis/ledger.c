#include "command/analysis/ledger.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>

static bool is_charged(const struct memory *memory, int device)
{
    return memory->device == device && !memory->inner_pool && kind_is_charged(memory->kind);
}

static uint64_t driver_bytes(const struct profile *profile, int device)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < profile->memory_count; i++)
        if (is_charged(profile->memories[i], device))
            bytes += larger(profile->memories[i]->live.bytes, profile->memories[i]->reserved_bytes);
    return bytes;
}

static void add_part(struct ledger *ledger, enum part_kind kind, const struct memory *memory,
                     uint64_t bytes)
{
    if (bytes > 0 || kind == PART_UNEXPLAINED)
        APPEND(ledger->parts, ledger->part_count, (struct part){kind, memory, bytes});
}

/* A sample comes a little after the pool has grown, when a job that ends may have freed it all. */
static uint64_t live_bytes_of(const struct ledger *ledger, const struct memory *memory)
{
    bool has_just_grown = memory->growth_time > ledger->sample_time;
    return larger(memory->live.bytes,
                  has_just_grown ? smaller(memory->live_at_growth, memory->reserved_bytes) : 0);
}

/* An inner pool's memory is shown in the place of the driver's blocks that back it. */
static void add_memories(struct ledger *ledger, const struct profile *profile)
{
    uint64_t lent = 0;
    for (size_t i = 0; i < profile->memory_count; i++) {
        const struct memory *memory = profile->memories[i];
        if (!is_charged(memory, ledger->device))
            continue;
        uint64_t live = live_bytes_of(ledger, memory);
        add_part(ledger, PART_LIVE, memory, live - memory->lent.bytes);
        add_part(ledger, PART_IDLE, memory, excess(memory->reserved_bytes, live));
        lent += memory->lent.bytes;
    }
    for (size_t i = 0; i < profile->memory_count; i++) {
        const struct memory *memory = profile->memories[i];
        if (!memory->inner_pool || memory->device != ledger->device)
            continue;
        uint64_t held = smaller(memory->reserved_bytes, lent);
        uint64_t live = smaller(live_bytes_of(ledger, memory), held);
        add_part(ledger, PART_LIVE, memory, live);
        add_part(ledger, PART_IDLE, memory, held - live);
        lent -= held;
    }
}

/* Contexts and code may have gone since they were counted, and so are held to what the rest is. */
static uint64_t contexts_now(const struct ledger *ledger)
{
    return smaller(ledger->contexts, ledger->rest);
}

static uint64_t code_now(const struct ledger *ledger)
{
    return smaller(ledger->code, ledger->rest - contexts_now(ledger));
}

static void list_parts(struct ledger *ledger, const struct profile *profile)
{
    ledger->part_count = 0;
    add_memories(ledger, profile);
    add_part(ledger, PART_CONTEXTS, NULL, contexts_now(ledger));
    add_part(ledger, PART_CODE, NULL, code_now(ledger));
    add_part(ledger, PART_UNEXPLAINED, NULL, ledger->unexplained);
    add_part(ledger, PART_UNCHARGED, NULL, excess(ledger->traced, ledger->highest));
}

void ledger_note_claim(struct profile *profile)
{
    FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
        if (ledger->is_at_highest && ledger->traced == driver_bytes(profile, ledger->device))
            list_parts(ledger, profile);
}

void ledger_note_charge(struct profile *profile, const struct trace_event *event)
{
    struct ledger *ledger =
        dictionary_at_pair(&profile->ledgers, (uint64_t)event->device, 0, sizeof *ledger);
    ledger->device = event->device;
    uint64_t traced = driver_bytes(profile, event->device);
    uint64_t rest = excess(event->size, traced);
    if (event->detail == CHARGE_CONTEXT)
        ledger->contexts = contexts_now(ledger) + excess(rest, ledger->rest);
    if (event->detail == CHARGE_SLOW_CALL)
        ledger->code = code_now(ledger) + excess(rest, ledger->rest);
    if (event->size == 0)
        ledger->code = 0;
    ledger->rest = rest;

    uint64_t unexplained = rest - contexts_now(ledger) - code_now(ledger);
    timeline_add(&ledger->timeline,
                 (struct level){event->time, event->size - unexplained, event->size});
    ledger->is_at_highest = event->size >= ledger->highest;
    if (ledger->is_at_highest) {
        ledger->highest = event->size;
        ledger->highest_time = event->time;
        ledger->traced = traced;
        ledger->unexplained = unexplained;
        list_parts(ledger, profile);
    }
    ledger->sample_time = event->time;
}

bool ledger_has_a_gap(const struct ledger *ledger)
{
    return ledger->unexplained > larger(ledger->highest / 20, 100 * MIB);
}

void ledgers_clear(struct dictionary *ledgers)
{
    FOR_EACH_VALUE (struct ledger, ledger, ledgers) {
        timeline_clear(&ledger->timeline);
        free(ledger->parts);
    }
    dictionary_clear(ledgers);
}
