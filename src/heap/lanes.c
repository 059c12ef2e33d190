#include "heap/lanes.h"

#include "driver/context.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/slabs.h"
#include "heap/waiting.h"
#include "os/spin.h"
#include "trace/file.h"

/* What a lane may hold with deferred frees, since all of it may be waiting. */
#define MOST_DEFERRED (64 * MIB)

/* Between launches, events have to be recorded on time, which is the queue's job. So deferred frees
 * go to a lane only after this many allocations without one. */
enum { CALM_ALLOCATIONS = 32 };

_Thread_local struct lane *own_lane;

static pthread_key_t thread_end;
static bool has_thread_end;

/* Needs the lane's lock, unless it is this thread's. */
static void settle(struct tally *tally)
{
    if (!tally->account)
        return;
    struct stats *stats = &tally->account->stats;
    stats->allocations += tally->allocations;
    stats->hits += tally->allocations;
    stats->frees += tally->frees;
    stats->live_count += tally->allocations - tally->frees;
    stats->cumulative_bytes += tally->cumulative_bytes;
    stats->live_bytes -= tally->credit;
    *tally = (struct tally){.account = tally->account};
}

static void take_back(const struct loan *loan)
{
    struct block *block = loan->block;
    budget_remove_lent(block);
    block->state = LIVE;
    /* It may have had many owners, and none has seen its serial: asking would have recalled it. */
    if (block->role == PIECE)
        block->serial = ++heap.last_serial;
    if (loan->shelved && loan->fence != 0)
        waiting_add(block, loan->fence);
    else if (loan->shelved)
        blocks_put(block);
    loan->shelf->first = NULL;
    loan->shelf->loan_count = 0;
}

static void recall(struct lane *lane)
{
    spin_lock(&lane->lock);
    if (lane->in_driver) {
        lane->in_driver = false;
        contexts_enter(lane->context);
        captures_count_wait();
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        settle(&lane->tallies[kind]);
    for (unsigned i = 0; i < lane->loan_count; i++)
        take_back(&lane->loans[i]);
    memset(lane->slots, 0, sizeof lane->slots);
    lane->loan_count = 0;
    lane->lent_bytes = 0;
    spin_unlock(&lane->lock);
    DL_DELETE(heap.lanes, lane);
    heap.lane_count--;
}

void lanes_recall(void)
{
    while (heap.lanes)
        recall(heap.lanes);
}

static bool fits_under_peak(const struct account *account, size_t size)
{
    return account->stats.live_bytes + size <= account->stats.peak_bytes;
}

static void take_credit(struct lane *lane, const struct account *account)
{
    if (lane->tallies[account->stats.kind].account == account)
        settle(&lane->tallies[account->stats.kind]);
}

void lanes_make_room(struct account *account, size_t size)
{
    if (!fits_under_peak(account, size) && own_lane && own_lane->loan_count > 0)
        take_credit(own_lane, account);

    /* A lane that gives its credit stands still until the end, so a new peak is that of one moment.
     */
    struct lane *end = heap.lanes;
    for (; end && !fits_under_peak(account, size); end = end->next) {
        spin_lock(&end->lock);
        take_credit(end, account);
    }
    account->stats.peak_bytes = larger(account->stats.peak_bytes, account->stats.live_bytes + size);
    for (struct lane *lane = heap.lanes; lane != end; lane = lane->next)
        spin_unlock(&lane->lock);
}

static void close_lane(void *argument)
{
    struct lane *lane = argument;
    heap_lock();
    if (lane->loan_count > 0)
        recall(lane);

    heap_unlock();
    own_lane = NULL;
    free(lane);
}

void lanes_start(void)
{
    has_thread_end = pthread_key_create(&thread_end, close_lane) == 0;
}

void lanes_after_fork_in_child(void)
{
    if (own_lane)
        pthread_setspecific(thread_end, NULL);
    free(own_lane);
    own_lane = NULL;
}

static struct lane *open_lane(void)
{
    struct lane *lane = has_thread_end ? calloc(1, sizeof *lane) : NULL;
    if (lane && pthread_setspecific(thread_end, lane) == 0)
        return own_lane = lane;
    free(lane);
    return NULL;
}

void lanes_note(const struct pool *pool, size_t size)
{
    struct lane *lane = own_lane ? own_lane : open_lane();
    if (!lane)
        return;
    uint64_t launches = heap.launches_begun;
    lane->calm = launches == lane->launches_seen ? lane->calm + (lane->calm < CALM_ALLOCATIONS) : 0;
    lane->launches_seen = launches;

    struct shelf *shelf = lanes_shelf(lane, pool->kind, size);
    if (lanes_shelf_is_for(shelf, pool->kind, pool->flags, size))
        shelf->repeated = true;
    else if (shelf->loan_count == 0)
        *shelf = (struct shelf){.size = size, .kind = pool->kind, .flags = pool->flags};
}

bool lanes_may_grow(const struct lane *lane, const struct account *account, size_t size)
{
    return lane->loan_count < LANE_LOANS &&
           lane->lent_bytes + size <= smaller(MOST_DEFERRED, account->defer_limit);
}

static bool needs_no_rule(const struct block *block)
{
    const struct pool *pool = block->pool;
    /* The cache limit counts empty slabs, and a lent piece would keep its slab from being one. */
    if (block->role == PIECE && (!slabs_may_reuse(block) || pool->account->cache_limit < AUTOMATIC))
        return false;
    /* These have to see every call. */
    if (tracing || heap.checking || heap.replayed_time)
        return false;
    return heap.pooled_kinds != 0 && !pool->is_private && heap.options->fill == FILL_NONE &&
           heap.squeezing == 0 && !captures_active() && !pool->context->closing &&
           contexts_is_only_user(pool);
}

static bool wants(const struct lane *lane, const struct shelf *shelf, const struct block *block)
{
    const struct pool *pool = block->pool;
    if (!shelf->repeated || !lanes_shelf_is_for(shelf, pool->kind, pool->flags, block->requested) ||
        (lane->loan_count > 0 && lane->context != pool->context))
        return false;
    if (!heap.deferring)
        return lane->loan_count < LANE_LOANS;
    return lane->calm == CALM_ALLOCATIONS && lane->launches_seen == heap.launches_begun &&
           lanes_may_grow(lane, pool->account, size_of(block));
}

bool lanes_lend(struct block *block, uint64_t fence)
{
    struct lane *lane = own_lane;
    struct pool *pool = block->pool;
    struct shelf *shelf = lane ? lanes_shelf(lane, pool->kind, block->requested) : NULL;
    if (!shelf || !wants(lane, shelf, block) || !needs_no_rule(block))
        return false;

    /* The owner is here and no one else has the heap's lock, so the lane's isn't needed. */
    if (lane->loan_count == 0) {
        lane->context = pool->context;
        lane->context_key =
            driver_key_of((struct current){lane->context->handle, lane->context->id});
        lane->launches = heap.launches_begun;
        DL_APPEND(heap.lanes, lane);
        heap.lane_count++;
    }
    struct loan *loan = &lane->loans[lane->loan_count++];
    *loan = (struct loan){.address = block->address, .shelf = shelf, .block = block};
    *lanes_slot(lane, block->address) = (unsigned char)lane->loan_count;
    lane->tallies[pool->kind].account = pool->account;
    lanes_shelve(lane, loan, fence);
    shelf->loan_count++;
    lane->lent_bytes += size_of(block);
    budget_add_lent(block);
    block->state = LENT;
    if (lane->appetite.began_to_grow != 0) {
        /* A miss holds up the polls of every thread. */
        uint64_t cost = read_clock(CLOCK_MONOTONIC) - lane->appetite.began_to_grow;
        lane->appetite.debt = smaller(cost / 4, MILLISECOND) * heap.lane_count;
        lane->appetite.began_to_grow = 0;
    }
    return true;
}
