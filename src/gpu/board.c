#include "gpu/board.h"

#include "options/active.h"
#include "os/fork.h"
#include "os/proc_stat.h"
#include "os/units.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A release that changes the structs, or what they mean, takes a new number and so another board.
 */
#define LAYOUT 1U
#define KEY_BASE 0x63750000U

#define LONGEST_SILENCE (2 * SECOND)

struct board {
    atomic_uint rings;
    struct seat seats[BOARD_SEATS];
};

static RESET_IN_CHILD struct {
    pthread_once_t once;
    struct board *board; /* or NULL */
    atomic_uint rings_without_board;
    int pid;
    uint64_t pid_namespace;
} own = {.once = PTHREAD_ONCE_INIT};

/* Anyone can create a segment under the key first. */
static bool is_private_board(int segment)
{
    struct shmid_ds status;
    return shmctl(segment, IPC_STAT, &status) == 0 && status.shm_segsz == sizeof(struct board) &&
           status.shm_perm.uid == geteuid() && status.shm_perm.cuid == geteuid() &&
           (status.shm_perm.mode & (S_IRWXG | S_IRWXO)) == 0;
}

static void attach(void)
{
    if (!active_options->neighbours)
        return;
    int programs_errno = errno;
    key_t key = (key_t)(KEY_BASE + (LAYOUT << 24) + geteuid());
    int segment = shmget(key, sizeof(struct board), IPC_CREAT | S_IRUSR | S_IWUSR);
    void *memory = segment >= 0 && is_private_board(segment) ? shmat(segment, NULL, 0) : (void *)-1;
    if (memory != (void *)-1) {
        /* A child may go on as another user. */
        madvise(memory, sizeof(struct board), MADV_DONTFORK);
        struct stat namespace;
        own.pid = getpid();
        own.pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
        own.board = memory;
    }
    errno = programs_errno;
}

static struct board *board(void)
{
    pthread_once(&own.once, attach);
    return own.board;
}

static bool is_own(const struct seat *seat)
{
    return seat->pid == own.pid && seat->pid_namespace == own.pid_namespace;
}

/* A damaged heartbeat may lie in the future. */
static bool is_fresh(uint64_t heartbeat, uint64_t now)
{
    return heartbeat != 0 && larger(heartbeat, now) - smaller(heartbeat, now) < LONGEST_SILENCE;
}

/* The pid of a process in another container says nothing here. */
static bool is_known_to_be_gone(const struct seat *seat)
{
    int programs_errno = errno;
    int pid = seat->pid;
    bool gone = pid <= 0 || (seat->pid_namespace == own.pid_namespace && kill(pid, 0) != 0);
    errno = programs_errno;
    return gone;
}

struct seat *board_next_neighbour(const struct seat *previous)
{
    if (!board())
        return NULL;
    struct seat *seats = board()->seats;
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    for (struct seat *seat = seats + (previous ? previous - seats + 1 : 0);
         seat < seats + BOARD_SEATS; seat++)
        if (is_fresh(seat->heartbeat, now) && !is_own(seat) && !is_known_to_be_gone(seat))
            return seat;
    return NULL;
}

static void move_in(struct seat *seat, uint64_t gpu)
{
    const char *name = program_invocation_short_name;
    size_t length = strnlen(name, SEAT_NAME_SIZE - 1);
    for (size_t i = 0; i < SEAT_NAME_SIZE; i++)
        seat->name[i] = (char)(i < length ? name[i] : 0);
    seat->is_asked_for_memory = false;
    seat_answer(seat, seat->asked, (struct answer){0});
    seat->pid = own.pid;
    seat->pid_namespace = own.pid_namespace;
    seat->gpu = gpu;
}

struct seat *board_take_or_renew_seat(uint64_t gpu)
{
    if (gpu == 0 || !board())
        return NULL;
    struct seat *seats = board()->seats;
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    for (struct seat *seat = seats; seat < seats + BOARD_SEATS; seat++) {
        if (seat->gpu == gpu && is_own(seat)) {
            seat->heartbeat = now;
            return seat;
        }
    }
    for (struct seat *seat = seats; seat < seats + BOARD_SEATS; seat++) {
        uint64_t heartbeat = seat->heartbeat;
        if (!is_fresh(heartbeat, now) &&
            atomic_compare_exchange_strong(&seat->heartbeat, &heartbeat, now)) {
            move_in(seat, gpu);
            return seat;
        }
    }
    return NULL;
}

unsigned seat_ask(struct seat *seat, bool for_memory)
{
    if (for_memory)
        seat->is_asked_for_memory = true;
    return ++seat->asked;
}

bool seat_has_answered(const struct seat *seat, unsigned number)
{
    return (int)(seat->answered - number) >= 0;
}

struct question_to_seat seat_take_question(struct seat *seat)
{
    unsigned number = seat->asked;
    bool is_open = number != seat->answered;
    return (struct question_to_seat){
        is_open, is_open && atomic_exchange(&seat->is_asked_for_memory, false), number};
}

void seat_answer(struct seat *seat, unsigned number, struct answer answer)
{
    seat->held_bytes = answer.held_bytes;
    seat->idle_bytes = answer.idle_bytes;
    seat->is_capturing = answer.is_capturing;
    seat->answered = number;
}

void seat_free_if_zombie(struct seat *seat)
{
    if (seat->pid_namespace != own.pid_namespace)
        return;
    struct proc_stat process = proc_stat_read_of(seat->pid);
    if (process.main_has_ended && process.threads <= 1)
        seat->heartbeat = 0;
}

static atomic_uint *rings(void)
{
    return board() ? &board()->rings : &own.rings_without_board;
}

void board_ring(void)
{
    ++*rings();
    syscall(SYS_futex, rings(), FUTEX_WAKE, INT_MAX);
}

void board_wait(unsigned *rings_seen, uint64_t longest)
{
    struct timespec time = timespec_of(longest);
    syscall(SYS_futex, rings(), FUTEX_WAIT, *rings_seen, &time);
    *rings_seen = *rings();
}
