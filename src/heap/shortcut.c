#include "heap/shortcut.h"

#include "driver/context.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/lanes.h"
#include "os/spin.h"

/* A poll takes half a microsecond. A shelf that keeps running dry sooner than this after the last
 * one gets another block, so that more frees share each event. */
#define POLL_INTERVAL (10 * MICROSECOND)
enum { MOST_HUNGER = 8 };

/* Unlocks the lane for a driver call about its context. */
static struct context *go_to_driver(struct lane *lane)
{
    struct context *context = lane->context;
    lane->in_driver = true;
    spin_unlock(&lane->lock);
    return context;
}

/* Locks the lane again. Returns false if it was recalled meanwhile. */
static bool come_back(struct lane *lane, struct context *context)
{
    spin_lock(&lane->lock);
    if (lane->in_driver) {
        lane->in_driver = false;
        return true;
    }
    spin_unlock(&lane->lock);
    captures_lock_after_wait();
    contexts_leave(context);
    heap_unlock();
    spin_lock(&lane->lock);
    return false;
}

static bool is_hungry(const struct lane *lane, struct shelf *shelf)
{
    bool too_soon = read_clock(CLOCK_MONOTONIC) - lane->last_poll < POLL_INTERVAL;
    shelf->hunger = too_soon ? (shelf->hunger + 1) % (MOST_HUNGER + 1) : 0;
    return shelf->hunger == MOST_HUNGER &&
           lanes_may_grow(lane, lane->tallies[shelf->kind].account, size_of(shelf->first->block));
}

/* May unlock the lane. */
static bool poll_first(struct lane *lane, const struct shelf *shelf)
{
    uint64_t fence = shelf->last->fence;
    struct context *context = go_to_driver(lane);
    fences_poll(&context->fences, context->handle, fence);
    lane->last_poll = read_clock(CLOCK_MONOTONIC);
    return come_back(lane, context) && fences_have_passed(&context->fences, shelf->first->fence);
}

/* Unlocks the lane for a while. */
static bool get_credit(struct lane *lane, struct tally *tally, size_t size)
{
    spin_unlock(&lane->lock);
    heap_lock();
    bool granted = lanes_make_room(tally->account, size) && lane->loan_count > 0;
    spin_lock(&lane->lock);
    if (granted) {
        tally->account->stats.live_bytes += size;
        tally->credit += size;
    }
    heap_unlock();
    return granted;
}

static enum shortcut unshelve(struct lane *lane, struct shelf *shelf, uintptr_t *address)
{
    struct loan *loan = shelf->first;
    struct tally *tally = &lane->tallies[shelf->kind];
    if (loan->fence != 0 && !fences_have_passed(&lane->context->fences, loan->fence)) {
        if (is_hungry(lane, shelf))
            return SHORTCUT_HUNGRY;
        if (!poll_first(lane, shelf))
            return SHORTCUT_CLOSED;
    }
    if (tally->credit < shelf->size && !get_credit(lane, tally, shelf->size))
        return SHORTCUT_CLOSED;

    shelf->first = loan->next;
    loan->shelved = false;
    tally->credit -= shelf->size;
    tally->allocations++;
    tally->cumulative_bytes += shelf->size;
    *address = loan->address;
    return SHORTCUT_TAKEN;
}

enum shortcut shortcut_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address)
{
    struct lane *lane = own_lane;
    struct shelf *shelf = lane ? lanes_shelf(lane, kind, size) : NULL;
    if (!shelf || !shelf->repeated || !lanes_shelf_is_for(shelf, kind, flags, size))
        return SHORTCUT_CLOSED;

    uint64_t key = driver_current_key();
    spin_lock(&lane->lock);
    enum shortcut outcome =
        shelf->first && key == lane->context_key ? unshelve(lane, shelf, address) : SHORTCUT_CLOSED;
    spin_unlock(&lane->lock);
    return outcome;
}

/* May unlock the lane. */
static enum shortcut wait_and_shelve(struct lane *lane, struct loan *loan)
{
    struct context *context = go_to_driver(lane);
    CUresult result = heap.threads > 1 ? fences_sync(&context->fences, context->handle)
                                       : driver_wait(context->handle);
    bool still_lent = come_back(lane, context);
    if (result != CUDA_SUCCESS)
        return SHORTCUT_CLOSED;
    if (!still_lent)
        return SHORTCUT_WAITED;
    lanes_shelve(lane, loan, 0);
    return SHORTCUT_TAKEN;
}

static enum shortcut shelve(struct lane *lane, struct loan *loan, enum kind kind)
{
    enum kind lent = loan->shelf->kind;
    if (loan->shelved || (lent == KIND_PINNED) != (kind == KIND_PINNED))
        return SHORTCUT_CLOSED;
    /* After a launch, the heap has to time an event, or to see whether managed pages have moved. */
    if ((heap.deferring || lent == KIND_MANAGED) && heap.launches_begun != lane->launches)
        return SHORTCUT_CLOSED;
    if (!heap.deferring)
        return wait_and_shelve(lane, loan);
    lanes_shelve(lane, loan, fences_next(&lane->context->fences));
    return SHORTCUT_TAKEN;
}

enum shortcut shortcut_free(enum kind kind, uintptr_t address)
{
    struct lane *lane = own_lane;
    if (!lane)
        return SHORTCUT_CLOSED;
    spin_lock(&lane->lock);
    unsigned slot = *lanes_slot(lane, address);
    enum shortcut outcome = slot ? shelve(lane, &lane->loans[slot - 1], kind) : SHORTCUT_CLOSED;
    spin_unlock(&lane->lock);
    return outcome;
}
