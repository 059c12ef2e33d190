/* A lane lets one thread reuse its own blocks without the heap's lock.
 *
 * When a thread frees a block of a size that it keeps asking for, the heap lends it the block. From
 * then on the block goes back and forth between the program and a shelf of the lane (shortcut.c).
 * To the heap it is just "lent": busy, and not to be touched. Whenever the heap needs to know more,
 * for a miss, a flush, a capture, a teardown, a question or the janitor's tick, it recalls the
 * loans. So no rule has a second copy here: a lane holds only blocks to which none applies.
 *
 * The peak of live bytes stays exact by credit. The heap goes on counting a shelved block's bytes
 * as live, and a lane hands out no more than it has such credit for. Before the heap counts a new
 * peak, it takes all credit back.
 *
 * A lane has a lock of its own, which comes after the heap's. Only the heap ever contends for it.
 */
#pragma once

#include "heap/state.h"

enum { LANE_LOANS = 128, LANE_SLOTS = 2 * LANE_LOANS, LANE_SHELVES = 16 };

/* Calls that the heap hasn't counted yet. */
struct tally {
    struct account *account;
    size_t credit;
    uint64_t allocations, frees, cumulative_bytes;
};

struct loan {
    uintptr_t address;
    struct shelf *shelf;
    struct loan *next; /* on the shelf */
    uint64_t fence;    /* that must pass before it leaves the shelf, or 0 */
    struct block *block;
    bool shelved;
};

struct shelf {
    /* The owner's alone. */
    size_t size;
    enum kind kind;
    unsigned flags;
    bool repeated;
    unsigned unfenced; /* frees since the last fence began */

    struct loan *first, *last;
    unsigned loan_count;
};

/* Whether a lane with deferred frees should get more blocks. The last one has to pay for itself
 * first: a miss can cost as much as a thousand polls. */
struct appetite {
    bool hungry;
    uint64_t last_poll, began_to_grow;
    uint64_t debt; /* time to spend on polls before it grows again */
};

struct lane {
    atomic_bool lock;
    bool in_driver; /* about the context; a recall clears it, and enters that for the owner */
    struct context *context;
    uint64_t context_key;
    uint64_t launches; /* the count at the first loan */
    struct tally tallies[KIND_COUNT];
    struct shelf shelves[LANE_SHELVES];
    unsigned char slots[LANE_SLOTS]; /* a hash table by address, of 1 + the loan's index */
    struct loan loans[LANE_LOANS];
    unsigned loan_count;
    size_t lent_bytes;
    struct lane *prev, *next; /* among those with loans */

    /* The owner's alone. */
    struct appetite appetite;
    uint64_t launches_seen;
    unsigned calm; /* allocations since it saw a launch */
};

/* The calling thread's lane, or NULL. */
extern _Thread_local struct lane *own_lane __attribute__((tls_model("initial-exec")));

static inline struct shelf *lanes_shelf(struct lane *lane, enum kind kind, size_t size)
{
    return &lane->shelves[scatter(size * KIND_COUNT + kind) % LANE_SHELVES];
}

static inline bool lanes_shelf_is_for(const struct shelf *shelf, enum kind kind, unsigned flags,
                                      size_t size)
{
    return shelf->size == size && shelf->kind == kind && shelf->flags == flags;
}

/* The slot that has this address, or the empty one where it would go. */
static inline unsigned char *lanes_slot(struct lane *lane, uintptr_t address)
{
    unsigned slot = scatter(address / 512) % LANE_SLOTS;
    while (lane->slots[slot] != 0 && lane->loans[lane->slots[slot] - 1].address != address)
        slot = (slot + 1) % LANE_SLOTS;
    return &lane->slots[slot];
}

/* Counts the free of a loan's block. Needs the lane's lock. */
static inline void lanes_shelve(struct lane *lane, struct loan *loan, uint64_t fence)
{
    struct shelf *shelf = loan->shelf;
    loan->next = NULL;
    loan->fence = fence;
    loan->shelved = true;
    *(shelf->first ? &shelf->last->next : &shelf->first) = loan;
    shelf->last = loan;
    lane->tallies[shelf->kind].frees++;
    lane->tallies[shelf->kind].credit += shelf->size;
}

/* The rest need the heap's lock, and keep it. */

void lanes_start(void);
void lanes_after_fork_in_child(void);

/* Tells this thread's lane of an allocation that it didn't serve. */
void lanes_note(const struct pool *pool, size_t size);

/* Lends this thread a block that it is freeing, if that is worthwhile and safe, and counts the
 * free. `fence` is 0 if the GPU is done with the block. */
bool lanes_lend(struct block *block, uint64_t fence);

/* Whether a lane has room for one more block of this size, with deferred frees. */
bool lanes_may_grow(const struct lane *lane, const struct account *account, size_t size);

/* Makes every lent block live, idle or waiting again. */
void lanes_recall(void);

/* Call it before counting `size` more bytes as live. Takes credit back, or raises the peak, until
 * they fit under that. */
void lanes_make_room(struct account *account, size_t size);
