/* The board: memory that one user's cupool processes share, with a seat for each process and GPU.
 *
 * It is a System V segment, which needs no folder or descriptor, and which nobody can truncate
 * under a reader. Any process may die or scribble on it at any moment. So it has no lock, nothing
 * in it is an index or a pointer, and a seat counts only while its heartbeat is fresh.
 *
 * Nothing here needs cupool's lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BOARD_SEATS = 512, SEAT_NAME_SIZE = 16 };

struct seat {
    _Atomic uint64_t heartbeat; /* on the monotonic clock */
    _Atomic uint64_t gpu;       /* from driver_device_identity() */
    _Atomic uint64_t pid_namespace;
    atomic_int pid;

    /* Each question takes the next number. The owner answers by updating its figures. */
    atomic_uint asked, answered;
    atomic_uint is_asked_for_memory;
    atomic_uint is_capturing;
    _Atomic uint64_t held_bytes, idle_bytes;
    _Atomic char name[SEAT_NAME_SIZE];
};

/* The next seat that a living neighbour has on any GPU: pass NULL first, then the previous answer.
 */
struct seat *board_next_neighbour(const struct seat *previous);

/* This process's seat for a GPU, which stays its own for two seconds from now. NULL if there is no
 * board, or no room on it. */
struct seat *board_take_or_renew_seat(uint64_t gpu);

/* Returns the question's number. board_ring() has to follow. */
unsigned seat_ask(struct seat *seat, bool for_memory);
bool seat_has_answered(const struct seat *seat, unsigned number);

struct question_to_seat {
    bool is_open, is_for_memory;
    unsigned number;
};

struct answer {
    size_t held_bytes, idle_bytes;
    bool is_capturing; /* and so it can give nothing back until that ends */
};

struct question_to_seat seat_take_question(struct seat *seat);
void seat_answer(struct seat *seat, unsigned number, struct answer answer);

/* Frees the seat if its owner has ended, and only waits to be reaped. That is slow to find out. */
void seat_free_if_zombie(struct seat *seat);

/* Wakes every thread in board_wait(), in all the processes. Both work without a board too. */
void board_ring(void);

/* Waits up to `longest` nanoseconds, unless there has been a ring since the last wait with this
 * `rings_seen`. It may return early. */
void board_wait(unsigned *rings_seen, uint64_t longest);
