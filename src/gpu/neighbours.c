#include "gpu/neighbours.h"

#include "driver/context.h"
#include "driver/memory.h"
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
    size_t idle_bytes;  /* of those that have answered */
    size_t ready_bytes; /* the part that could go back now */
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
    struct {
        struct seat *seat;
        unsigned number;
    } asked[MOST_GPU_PROCESSES];
    struct answers answers = {0};
    for (struct seat *seat = NULL;
         answers.asked < MOST_GPU_PROCESSES && (seat = board_next_neighbour(seat));) {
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
        if (!has_answered) {
            answers.silent++;
            seat_free_if_zombie(asked[i].seat);
            continue;
        }
        size_t idle = smaller(asked[i].seat->idle_bytes, 16 * TIB);
        answers.idle_bytes += idle;
        answers.ready_bytes += asked[i].seat->is_capturing ? 0 : idle;
    }
    errno = programs_errno;
    return answers;
}

static const struct device *device_of(const struct plea *plea)
{
    return plea->context ? plea->context->device : NULL;
}

/* A program that waits for room by trying again and again must not keep the others from pooling. */
static bool could_be_enough(const struct plea *plea)
{
    if (plea->context && plea->size > plea->context->device->memory)
        return false;
    size_t free_before = plea->context ? driver_free_memory(plea->context->handle) : 0;
    struct answers answers = ask_all(device_of(plea), false);
    if (answers.silent > 0 || answers.idle_bytes == 0 || !plea->context)
        return answers.silent > 0 || answers.idle_bytes > 0;
    /* The neighbours go on allocating and releasing meanwhile. */
    size_t free_bytes = larger(free_before, driver_free_memory(plea->context->handle));
    return excess(plea->size, free_bytes) <= answers.idle_bytes;
}

static bool has_neighbours(const struct device *device)
{
    for (const struct seat *seat = NULL; (seat = board_next_neighbour(seat));)
        if (is_on(seat, device))
            return true;
    return false;
}

bool neighbours_plead(struct plea *plea)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (plea->deadline == 0) {
        if (!has_neighbours(device_of(plea)) || !RULE(neighbours_are_asked))
            return false;
        plea->deadline = now + LONGEST_PLEA;
        /* Even then one more try may succeed, if they have just given their memory back. */
        plea->is_over = !could_be_enough(plea);
        if (plea->is_over)
            return true;
    } else if (plea->is_over || now > plea->deadline) {
        return false;
    } else {
        sleep_for(PAUSE);
    }
    struct answers answers = ask_all(device_of(plea), true);
    plea->is_over = answers.silent == 0 && answers.idle_bytes == 0;
    return true;
}

size_t neighbours_idle_bytes(const struct device *device)
{
    return ask_all(device, false).ready_bytes;
}

void neighbours_list(const struct device *device, struct gpu_processes *neighbours)
{
    neighbours->count = 0;
    ask_all(device, false);
    for (const struct seat *seat = NULL;
         neighbours->count < MOST_GPU_PROCESSES && (seat = board_next_neighbour(seat));) {
        struct gpu_process found = {.pid = seat->pid, .bytes = seat->held_bytes};
        for (size_t i = 0; i < smaller(SEAT_NAME_SIZE, sizeof found.name) - 1; i++)
            found.name[i] = seat->name[i];
        if (is_on(seat, device))
            neighbours->list[neighbours->count++] = found;
    }
}
