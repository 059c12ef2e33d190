#include "gpu/neighbours.h"

#include "driver/context.h"
#include "os/debug.h"
#include "os/lock.h"
#include "os/units.h"

#include <errno.h>

#define LONGEST_PLEA SECOND
#define LONGEST_ROUND (20 * MILLISECOND)
#define POLL_INTERVAL (50 * MICROSECOND)

/* The gap between rounds, while a neighbour answers that it can't give everything back yet. */
#define PAUSE (2 * MILLISECOND)

struct answers {
    size_t asked, silent;
    size_t idle_bytes; /* of those that have answered */
};

static bool is_on(const struct seat *seat, const struct device *device)
{
    if (device)
        return seat->gpu == device->identity;
    for (int ordinal = driver_device_count() - 1; ordinal >= 0; ordinal--)
        if (seat->gpu == driver_device_identity(ordinal))
            return true;
    return false;
}

static struct answers ask_all(const struct device *device, bool for_memory)
{
    ASSERT(lock_none_is_held());
    /* More on one GPU is unheard of, and this runs on the program's stack. */
    enum { MOST_ASKED = 128 };
    struct {
        const struct seat *seat;
        unsigned number;
    } asked[MOST_ASKED];
    struct answers answers = {0};
    for (struct seat *seat = NULL;
         answers.asked < MOST_ASKED && (seat = board_next_neighbour(seat));) {
        if (is_on(seat, device)) {
            asked[answers.asked].seat = seat;
            asked[answers.asked++].number = seat_ask(seat, for_memory);
        }
    }
    if (answers.asked == 0)
        return answers;

    int programs_errno = errno;
    board_ring();
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + LONGEST_ROUND;
    for (size_t i = 0; i < answers.asked; i++) {
        bool has_answered;
        while (!(has_answered = seat_has_answered(asked[i].seat, asked[i].number)) &&
               read_clock(CLOCK_MONOTONIC) < deadline)
            sleep_for(POLL_INTERVAL);
        answers.silent += !has_answered;
        answers.idle_bytes += has_answered ? smaller(asked[i].seat->idle_bytes, 16 * TIB) : 0;
    }
    errno = programs_errno;
    return answers;
}

bool neighbours_plead(struct plea *plea)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    bool is_first = plea->deadline == 0;
    if (is_first)
        plea->deadline = now + LONGEST_PLEA;
    if (plea->is_over || now > plea->deadline || !RULE(neighbours_are_asked))
        return false;
    if (!is_first)
        sleep_for(PAUSE);
    struct answers answers = ask_all(plea->device, true);
    plea->is_over = answers.silent == 0 && answers.idle_bytes == 0;
    /* One that was there in the last round, and is gone now, has left its memory behind. */
    return answers.asked > 0 || !is_first;
}

size_t neighbours_idle_bytes(const struct device *device)
{
    return ask_all(device, false).idle_bytes;
}

size_t neighbours_largest(const struct device *device, struct neighbour *list, size_t room)
{
    size_t count = 0;
    ask_all(device, false);
    for (const struct seat *seat = NULL; (seat = board_next_neighbour(seat));) {
        struct neighbour found = {.pid = seat->pid, .reserved_bytes = seat->reserved_bytes};
        if (!is_on(seat, device) || found.reserved_bytes == 0)
            continue;
        for (size_t i = 0; i < SEAT_NAME_SIZE - 1; i++)
            found.name[i] = seat->name[i];
        size_t place = count;
        for (; place > 0 && list[place - 1].reserved_bytes < found.reserved_bytes; place--)
            if (place < room)
                list[place] = list[place - 1];
        if (place < room)
            list[place] = found;
        count = smaller(count + 1, room);
    }
    return count;
}
