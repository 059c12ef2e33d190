/* Processes that ask each other for idle memory, and all that can go wrong with their board. */
#include "preload/fresh_process.h"
#include "support/glibc_dlsym.h"
#include "support/random.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#define MOST (5 * GIB)

static key_t private_key;
static size_t board_size;
static bool has_no_shared_memory;

/* It takes libc's place for cupool too, so that each test has a board of its own to damage. */
int shmget(key_t key, size_t size, int flags)
{
    int (*real)(key_t, size_t, int) = dlsym(RTLD_NEXT, "shmget");
    board_size = key != private_key ? size : board_size;
    errno = ENOSYS;
    return has_no_shared_memory ? -1 : real(private_key, size, flags);
}

static _Thread_local unsigned sleeps;

/* So does this, which shows whether a call has waited for a neighbour. */
int nanosleep(const struct timespec *time, struct timespec *left)
{
    sleeps++;
    int (*real)(const struct timespec *, struct timespec *) = dlsym(RTLD_NEXT, "nanosleep");
    return real(time, left);
}

static int board(void)
{
    return shmget(private_key, 0, 0);
}

static struct shmid_ds board_status(void)
{
    struct shmid_ds status;
    MUST(shmctl(board(), IPC_STAT, &status));
    return status;
}

static void remove_board(void)
{
    shmctl(board(), IPC_RMID, NULL);
}

static void prepare(void)
{
    char card[16];
    snprintf(card, sizeof card, "%d", memfd_create("card", 0));
    setenv("SIM_CARD", card, 1);
    setenv("CUPOOL_DECAY", "never", 1);
    setenv("CUPOOL_CACHE_LIMIT", "unlimited", 1);
    setenv("CUPOOL_OOM_MESSAGE", "off", 1);
    private_key = 0x74000000 + getpid();
    atexit(remove_board);
}

/* Starts a process that has most of device 0 idle, and then uses that device here too. */
static pid_t start_beside_neighbour(void (*afterwards)(void))
{
    int ready[2];
    MUST(pipe(ready));
    pid_t neighbour = fork();
    if (neighbour == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        use_device(0);
        warm(KIND_DEVICE, MOST);
        if (afterwards)
            afterwards();
        MUST(write(ready[1], "", 1) != 1);
        for (;;)
            pause();
    }
    MUST(close(ready[1]) || read(ready[0], &(char){0}, 1) != 1);
    use_device(0);
    return neighbour;
}

static bool gets_most(void)
{
    return try_allocate(KIND_DEVICE, MOST, &(CUdeviceptr){0}) == CUDA_SUCCESS;
}

/* For a neighbour that needs a tick to find its seat again, or that the machine is slow to run. */
#define ASSERT_SOON(condition)                   \
    for (int tries = 0; !(condition); tries++) { \
        assert_true(tries < 300);                \
        sleep_for(10 * MILLISECOND);             \
    }

/* The neighbour's memory is out of reach, and all else works. */
static void assert_goes_on_alone(void)
{
    assert_false(gets_most());
    assert_true(free_memory() < MOST);
    warm(KIND_DEVICE, MIB);
    warm(KIND_DEVICE, MIB);
    assert_int_equal(misses(), 1);
}

static void a_neighbour_gives_its_idle_memory(enum kind kind)
{
    prepare();
    start_beside_neighbour(NULL);
    ASSERT_SOON(free_memory() > total_memory() - GIB);
    allocate(kind, MOST);
}

static void any_call_that_takes_memory_asks(enum kind kind)
{
    (void)kind;
    prepare();
    start_beside_neighbour(NULL);
    assert_int_equal(cuMemAllocAsync(&(CUdeviceptr){0}, MOST, NULL), CUDA_SUCCESS);
}

static void a_neighbour_that_sits_out_is_not_asked(enum kind kind)
{
    (void)kind;
    prepare();
    setenv("CUPOOL_NEIGHBOURS", "off", 1);
    start_beside_neighbour(NULL);
    assert_goes_on_alone();
    assert_int_equal(board(), -1);
}

static size_t drivers_free_memory(void)
{
    CUresult (*ask_driver)(size_t *, size_t *) = unhooked("cuMemGetInfo_v2");
    size_t free_bytes;
    MUST(ask_driver(&free_bytes, &(size_t){0}));
    return free_bytes;
}

static void keep_more_live(void)
{
    allocate(KIND_DEVICE, 2 * GIB);
}

static void a_neighbour_keeps_what_would_not_be_enough(enum kind kind)
{
    prepare();
    start_beside_neighbour(keep_more_live);
    ASSERT_SOON(free_memory() > MOST);
    assert_int_equal(try_allocate(kind, 7 * GIB, &(CUdeviceptr){0}), CUDA_ERROR_OUT_OF_MEMORY);
    assert_true(drivers_free_memory() < MOST);
}

static void fill_the_async_pool(void)
{
    CUdeviceptr block;
    MUST(cuMemAllocAsync(&block, MOST, NULL) || cuMemFreeAsync(block, NULL) || cuCtxSynchronize());
}

static void a_neighbours_async_pool_counts_and_goes_only_when_needed(enum kind kind)
{
    (void)kind;
    prepare();
    start_beside_neighbour(fill_the_async_pool);
    ASSERT_SOON(free_memory() > total_memory() - GIB);
    assert_true(drivers_free_memory() < MOST);
    assert_true(gets_most());
}

static void begin_a_capture(void)
{
    MUST(cuStreamBeginCapture(new_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void a_neighbour_that_is_capturing_promises_nothing(enum kind kind)
{
    (void)kind;
    prepare();
    start_beside_neighbour(begin_a_capture);
    assert_goes_on_alone();
}

static void a_neighbour_on_another_gpu_is_left_alone(enum kind kind)
{
    prepare();
    setenv("SIM_DEVICES", "2", 1);
    start_beside_neighbour(NULL);
    use_device(1);
    allocate(kind, MOST);
    assert_false(gets_most());
    assert_true(free_memory() < MOST);
    use_device(0);
    assert_true(drivers_free_memory() < MOST);
}

static void a_stopped_neighbour_is_given_up_on_and_comes_back(enum kind kind)
{
    prepare();
    pid_t neighbour = start_beside_neighbour(NULL);
    MUST(kill(neighbour, SIGSTOP) || waitpid(neighbour, NULL, WUNTRACED) != neighbour);
    sleeps = 0;
    assert_int_equal(try_allocate(kind, 2 * total_memory(), &(CUdeviceptr){0}),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(sleeps, 0);
    assert_goes_on_alone();
    MUST(kill(neighbour, SIGCONT));
    ASSERT_SOON(gets_most());
}

/* The simulated card never gets a killed process's memory back, so here too it is out of reach. */
static void a_killed_neighbour_is_given_up_on(enum kind kind)
{
    (void)kind;
    prepare();
    pid_t neighbour = start_beside_neighbour(NULL);
    MUST(kill(neighbour, SIGKILL) ||
         waitid(P_PID, (id_t)neighbour, &(siginfo_t){0}, WEXITED | WNOWAIT));
    assert_false(gets_most());
    MUST(waitpid(neighbour, NULL, 0) != neighbour);
    assert_goes_on_alone();
}

static void fork_a_sleeper(void)
{
    int started[2];
    MUST(pipe(started));
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(started[1]);
        pause();
    }
    MUST(close(started[1]) || read(started[0], &(char){0}, 1) != 0);
}

static void a_forked_child_has_no_board_and_its_parent_still_answers(enum kind kind)
{
    prepare();
    start_beside_neighbour(fork_a_sleeper);
    allocate(kind, MOST);
    assert_int_equal(board_status().shm_nattch, 2);
}

static void a_damaged_board_heals(enum kind kind)
{
    prepare();
    start_beside_neighbour(NULL);
    warm(kind, MIB);
    _Atomic unsigned char *bytes = shmat(board(), NULL, 0);
    struct random random = random_from(13);
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < board_size; i++)
            bytes[i] = round % 2 ? 0xff : (unsigned char)random_below(&random, 256);
        assert_in_range(free_memory(), 1, total_memory());
        sleep_for(10 * MILLISECOND);
    }
    ASSERT_SOON(gets_most());
}

static void only_the_user_can_open_the_board(enum kind kind)
{
    prepare();
    use_device(0);
    warm(kind, MIB);
    assert_int_equal(board_status().shm_perm.mode & 0777, 0600);
}

/* cupool's own size, as a child finds it. */
static size_t learn_board_size(void)
{
    size_t *size =
        mmap(NULL, sizeof *size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        use_device(0);
        warm(KIND_DEVICE, MIB);
        *size = board_size;
        _exit(0);
    }
    wait(NULL);
    remove_board();
    return *size;
}

static void assert_board_is_refused(long extra_size, int mode, uid_t owner)
{
    prepare();
    MUST(shmget(private_key, (size_t)((long)learn_board_size() + extra_size), IPC_CREAT | mode) <
         0);
    struct shmid_ds status = board_status();
    status.shm_perm.uid = owner;
    MUST(shmctl(board(), IPC_SET, &status));
    start_beside_neighbour(NULL);
    assert_goes_on_alone();
    assert_int_equal(board_status().shm_atime, 0);
}

static void a_board_that_others_can_open_is_refused(enum kind kind)
{
    (void)kind;
    assert_board_is_refused(0, 0666, geteuid());
}

static void another_users_board_is_refused(enum kind kind)
{
    (void)kind;
    assert_board_is_refused(0, 0600, geteuid() + 1);
}

static void a_larger_board_of_another_release_is_refused(enum kind kind)
{
    (void)kind;
    assert_board_is_refused(4096, 0600, geteuid());
}

static void a_smaller_board_of_another_release_is_refused(enum kind kind)
{
    (void)kind;
    assert_board_is_refused(-4096, 0600, geteuid());
}

static void a_container_may_have_no_shared_memory(enum kind kind)
{
    (void)kind;
    prepare();
    has_no_shared_memory = true;
    start_beside_neighbour(NULL);
    assert_goes_on_alone();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(a_neighbour_gives_its_idle_memory, DEVICE),
        FOR_KIND(any_call_that_takes_memory_asks, ASYNC),
        FOR_KIND(a_neighbour_that_sits_out_is_not_asked, DEVICE),
        FOR_KIND(a_neighbour_keeps_what_would_not_be_enough, DEVICE),
        FOR_KIND(a_neighbours_async_pool_counts_and_goes_only_when_needed, ASYNC),
        FOR_KIND(a_neighbour_that_is_capturing_promises_nothing, DEVICE),
        FOR_KIND(a_neighbour_on_another_gpu_is_left_alone, DEVICE),
        FOR_KIND(a_stopped_neighbour_is_given_up_on_and_comes_back, DEVICE),
        FOR_KIND(a_killed_neighbour_is_given_up_on, DEVICE),
        FOR_KIND(a_forked_child_has_no_board_and_its_parent_still_answers, DEVICE),
        FOR_KIND(a_damaged_board_heals, DEVICE),
        FOR_KIND(only_the_user_can_open_the_board, DEVICE),
        FOR_KIND(a_board_that_others_can_open_is_refused, DEVICE),
        FOR_KIND(another_users_board_is_refused, DEVICE),
        FOR_KIND(a_larger_board_of_another_release_is_refused, DEVICE),
        FOR_KIND(a_smaller_board_of_another_release_is_refused, DEVICE),
        FOR_KIND(a_container_may_have_no_shared_memory, DEVICE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
