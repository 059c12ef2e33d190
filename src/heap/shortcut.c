#include "heap/shortcut.h"

#include "driver/context.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/lanes.h"
#include "os/spin.h"

/* With deferred frees, a thread that spends more than this part of its time on polls gets another
 * block, so that more frees share each event. */
enum { POLLING_PART = 16 };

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

/* Unlocks the lane for a while, and returns false if it was recalled meanwhile. */
static bool poll_for(struct lane *lane, uint64_t fence)
{
    struct context *context = go_to_driver(lane);
    if (context->fences.poller != lane)
        context->fences.poller = lane;
    uint64_t began = read_clock(CLOCK_MONOTONIC);
    fences_poll(&context->fences, context->handle, fence);
    uint64_t ended = read_clock(CLOCK_MONOTONIC);

    struct appetite *appetite = &lane->appetite;
    appetite->debt = excess(appetite->debt, ended - began);
    appetite->hungry =
        appetite->debt == 0 && (ended - began) * POLLING_PART > ended - appetite->last_poll;
    appetite->last_poll = ended;
    return come_back(lane, context);
}

static bool should_grow(struct lane *lane, const struct shelf *shelf)
{
    lane->appetite.hungry = false;
    if (!lanes_may_grow(lane, lane->tallies[shelf->kind].account, size_of(shelf->first->block)))
        return false;
    lane->appetite.began_to_grow = read_clock(CLOCK_MONOTONIC);
    return true;
}

/* Unlocks the lane for a while. */
static bool get_credit(struct lane *lane, struct tally *tally, size_t size)
{
    spin_unlock(&lane->lock);
    heap_lock();
    bool granted = lane->loan_count > 0;
    if (granted) {
        lanes_make_room(tally->account, size);
        tally->account->stats.live_bytes += size;
        tally->credit += size;
    }
    spin_lock(&lane->lock);
    heap_unlock();
    return granted;
}

static enum shortcut unshelve(struct lane *lane, struct shelf *shelf, uintptr_t *address)
{
    struct loan *loan = shelf->first;
    struct tally *tally = &lane->tallies[shelf->kind];
    const struct fences *fences = &lane->context->fences;
    if (lane->appetite.hungry && should_grow(lane, shelf))
        return SHORTCUT_HUNGRY;
    if (loan->fence != 0 && !fences_have_passed(fences, loan->fence) &&
        !(poll_for(lane, shelf->last->fence) && fences_have_passed(fences, loan->fence)))
        return SHORTCUT_CLOSED;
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
    CUresult result = heap.lane_count > 1 ? fences_sync(&context->fences, context->handle)
                                          : driver_wait(context->handle);
    bool still_lent = come_back(lane, context);
    if (result != CUDA_SUCCESS)
        return SHORTCUT_CLOSED;
    if (!still_lent)
        return SHORTCUT_WAITED;
    lanes_shelve(lane, loan, 0);
    return SHORTCUT_TAKEN;
}

/* Threads that all ran dry would all stand still for one poll. So one of them polls ahead, the more
 * often the more they are, and the others run on. It is the same one for as long as that works,
 * since a poll is quicker with the driver's data in the cache. May unlock the lane. */
static void shelve_until_fence(struct lane *lane, struct loan *loan)
{
    struct shelf *shelf = loan->shelf;
    const struct fences *fences = &lane->context->fences;
    uint64_t fence = fences_next(fences);
    shelf->unfenced = shelf->first && shelf->last->fence == fence ? shelf->unfenced + 1 : 1;
    lanes_shelve(lane, loan, fence);
    unsigned lanes = heap.lane_count;
    if (lanes > 1 && lanes * shelf->unfenced > shelf->loan_count && fences->poller == lane)
        poll_for(lane, fence);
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
    shelve_until_fence(lane, loan);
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
