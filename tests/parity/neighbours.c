/* Other processes on the card, and on the host. */
#include "parity/scenario.h"
#include "support/glibc_dlsym.h"
#include "support/random.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Asks for three quarters of the card at once. */
SCENARIO(neighbour_that_asks_once)
{
    use_device(0);
    SHOW(try_allocate(KIND_DEVICE, total_memory() / 4 * 3, &(CUdeviceptr){0}));
}

/* Takes three quarters bit by bit, and keeps trying for the given number of seconds. */
SCENARIO(neighbour_that_grows)
{
    use_device(0);
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + strtoul(scenario_argument, NULL, 10) * SECOND;
    int taken = 0;
    while (taken < 48 && read_clock(CLOCK_MONOTONIC) < deadline) {
        if (try_allocate(KIND_DEVICE, total_memory() / 64, &(CUdeviceptr){0}) == CUDA_SUCCESS)
            taken++;
        else
            sleep_for(10 * MILLISECOND);
    }
    SHOW(taken);
}

static void leave_half_the_card_idle(void)
{
    use_device(0);
    CUdeviceptr blocks[32];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(KIND_DEVICE, total_memory() / 64);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(cuMemFree(blocks[i]));
}

/* These three run with a decay of half a second. */
SCENARIO(a_sleeping_program_gives_memory_back)
{
    leave_half_the_card_idle();
    sleep_for(SECOND / 2 + 2 * SECOND);
    SHOW(scenario_wait(scenario_spawn("neighbour_that_asks_once", NULL, false)));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Asks the driver itself, past any hook. */
static bool is_pinned(CUdeviceptr address)
{
    CUresult (*get_flags)(unsigned *, void *) = unhooked("cuMemHostGetFlags");
    return get_flags(&(unsigned){0}, (void *)address) == CUDA_SUCCESS;
}

static CUdeviceptr leave_pinned_memory_idle(void)
{
    use_device(0);
    CUdeviceptr block = allocate(KIND_PINNED, 64 * MIB);
    MUST(try_free(KIND_PINNED, block));
    return block;
}

/* Unlike device memory, pinned memory can't go back beside the GPU's work. */
SCENARIO(a_program_that_launches_now_and_then_gives_memory_back)
{
    CUdeviceptr block = leave_pinned_memory_idle();
    CUstream stream = new_stream();
    for (int step = 0; step < 200 && is_pinned(block); step++) {
        MUST(cuLaunchHostFunc(stream, do_nothing, NULL) || cuStreamSynchronize(stream));
        sleep_for(SECOND / 50);
    }
    SHOW(is_pinned(block));
}

SCENARIO(a_busy_program_gives_memory_back_in_its_frees)
{
    CUdeviceptr block = leave_pinned_memory_idle();
    CUstream stream = new_stream();
    for (int i = 0; i < 24 && is_pinned(block); i++) {
        delay(stream);
        warm(KIND_DEVICE, MIB);
    }
    SHOW(is_pinned(block));
}

/* These two run with no decay. */
SCENARIO(a_sleeping_program_yields_to_a_growing_neighbour)
{
    leave_half_the_card_idle();
    SHOW(scenario_wait(scenario_spawn("neighbour_that_grows", "6", false)));
}

SCENARIO(a_busy_program_that_never_frees_yields_to_a_growing_neighbour)
{
    leave_half_the_card_idle();
    CUstream stream = new_stream();
    pid_t neighbour = scenario_spawn("neighbour_that_grows", "10", false);
    while (waitpid(neighbour, NULL, WNOHANG) == 0) {
        delay(stream);
        MUST(cuStreamSynchronize(stream));
    }
}

/* The neighbour isn't under cupool. */
SCENARIO(a_neighbour_may_ask_for_a_large_block_at_once)
{
    leave_half_the_card_idle();
    delay(new_stream());
    SHOW(scenario_wait(scenario_spawn("neighbour_that_asks_once", NULL, false)));
}

SCENARIO(a_cache_limit_leaves_room_for_a_neighbour)
{
    a_neighbour_may_ask_for_a_large_block_at_once();
}

SCENARIO(neighbour_that_looks_and_asks)
{
    use_device(0);
    /* On a loaded machine, the first answer may come too late. */
    bool sees_room = false;
    for (int i = 0; i < 20 && !sees_room; i++)
        sees_room = free_memory() > total_memory() / 4 * 3;
    SHOW(sees_room);
    neighbour_that_asks_once();
}

/* These two run with no decay, so that only the neighbour's question brings the memory back. */
SCENARIO(a_sleeping_program_answers_its_neighbour)
{
    leave_half_the_card_idle();
    SHOW(scenario_wait(scenario_spawn("neighbour_that_looks_and_asks", NULL, true)));
}

struct busy_gpu {
    CUstream stream;
    CUevent events[2];
    size_t steps;
};

/* Adds work, and waits only for that of the step before. */
static void keep_busy(struct busy_gpu *gpu)
{
    size_t turn = gpu->steps++ % 2;
    delay(gpu->stream);
    MUST(cuEventRecord(gpu->events[turn], gpu->stream) ||
         cuEventSynchronize(gpu->events[1 - turn]));
}

static struct busy_gpu start_keeping_busy(void)
{
    struct busy_gpu gpu = {.stream = new_stream()};
    for (size_t i = 0; i < LENGTH(gpu.events); i++)
        MUST(cuEventCreate(&gpu.events[i], CU_EVENT_DISABLE_TIMING));
    keep_busy(&gpu);
    return gpu;
}

SCENARIO(a_program_whose_gpu_never_rests_answers_its_neighbour)
{
    leave_half_the_card_idle();
    struct busy_gpu gpu = start_keeping_busy();
    pid_t neighbour = scenario_spawn("neighbour_that_looks_and_asks", NULL, true);
    while (waitpid(neighbour, NULL, WNOHANG) == 0)
        keep_busy(&gpu);
}

/* Takes 60% of the card three times whenever it gets a byte, and then passes that on. */
static int take_turns(int from, int to)
{
    use_device(0);
    int failures = 0;
    for (int turn = 0; turn < 4; turn++) {
        MUST(read(from, &(char){0}, 1) != 1);
        for (int i = 0; i < 3; i++) {
            CUdeviceptr block;
            failures += try_allocate(KIND_DEVICE, total_memory() / 10 * 6, &block) != CUDA_SUCCESS;
            MUST(cuMemFree(block));
        }
        MUST(write(to, "", 1) != 1);
    }
    return failures;
}

SCENARIO(neighbour_that_takes_turns)
{
    int pipes[2];
    scenario_read_bytes(scenario_argument, pipes, sizeof pipes);
    SHOW(take_turns(pipes[0], pipes[1]));
}

SCENARIO(two_programs_take_turns_with_most_of_the_card)
{
    int there[2] = {0};
    int back[2] = {0};
    char text[2 * sizeof there + 1];
    MUST(cuInit(0) || pipe(there) || pipe(back) || write(back[1], "", 1) != 1);
    scenario_write_bytes(text, (int[]){there[0], back[1]}, sizeof there);
    pid_t neighbour = scenario_spawn("neighbour_that_takes_turns", text, true);
    int failures = take_turns(back[0], there[1]);
    MUST(scenario_wait(neighbour));
    SHOW(failures);
}

/* For two seconds, keeps up to 22% of the card live in blocks of random sizes. */
SCENARIO(neighbour_with_random_sizes)
{
    use_device(0);
    struct random random = random_from((unsigned)scenario_argument[0]);
    size_t largest = total_memory() / 100 * 22 / 4;
    CUdeviceptr blocks[4] = {0};
    int failures = 0;
    for (uint64_t end = read_clock(CLOCK_MONOTONIC) + 2 * SECOND;
         read_clock(CLOCK_MONOTONIC) < end;) {
        CUdeviceptr *block = &blocks[random_below(&random, LENGTH(blocks))];
        MUST(cuMemFree(*block));
        size_t size = largest - random_below(&random, largest / 8 * 7);
        failures += try_allocate(KIND_DEVICE, size, block) != CUDA_SUCCESS;
        sleep_for(MILLISECOND);
    }
    SHOW(failures);
}

SCENARIO(four_programs_share_most_of_the_card)
{
    MUST(cuInit(0));
    pid_t neighbours[4];
    for (size_t i = 0; i < LENGTH(neighbours); i++)
        neighbours[i] = scenario_spawn("neighbour_with_random_sizes", &"1234"[i], true);
    for (size_t i = 0; i < LENGTH(neighbours); i++)
        MUST(scenario_wait(neighbours[i]));
}

/* Over and over, takes a third of the card in changing sizes and frees it. */
SCENARIO(neighbour_that_churns)
{
    use_device(0);
    CUstream stream = new_stream();
    int failures = 0;
    for (size_t round = 0; round < 18; round++) {
        size_t count = (size_t)1 << (round % 3 * 2);
        CUdeviceptr blocks[16];
        for (size_t i = 0; i < count; i++)
            failures += try_allocate(KIND_DEVICE, total_memory() / 3 / count, &blocks[i]) != 0;
        delay(stream);
        for (size_t i = 0; i < count; i++)
            MUST(cuMemFree(blocks[i]));
    }
    SHOW(failures);
}

SCENARIO(two_busy_programs_share_a_card)
{
    MUST(cuInit(0));
    pid_t neighbour = scenario_spawn("neighbour_that_churns", NULL, true);
    neighbour_that_churns();
    MUST(scenario_wait(neighbour));
}

static void write_cgroup_file(const char *name, size_t number)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", getenv("FAKE_CGROUP"), name);
    FILE *file = fopen(path, "w");
    MUST(!file || fprintf(file, "%zu\n", number) < 0 || fclose(file));
}

/* Run with no decay, and with programs/fake_cgroup.c standing in for the kernel. */
SCENARIO(idle_pinned_memory_respects_the_cgroup)
{
    write_cgroup_file("memory.max", GIB);
    write_cgroup_file("memory.current", 100 * MIB);

    /* The program's own heap grows while it makes no CUDA call. */
    CUdeviceptr block = leave_pinned_memory_idle();
    write_cgroup_file("memory.current", GIB - MIB);
    sleep_for(SECOND);
    SHOW(is_pinned(block));

    /* Pinning more would pass the limit. */
    write_cgroup_file("memory.current", GIB - 200 * MIB);
    block = allocate(KIND_PINNED, 64 * MIB);
    MUST(try_free(KIND_PINNED, block));
    CUdeviceptr larger_block = allocate(KIND_PINNED, 192 * MIB);
    bool address_reused = block - larger_block < 192 * MIB;
    SHOW(is_pinned(block) && !address_reused);
}

static atomic_bool waiter_stops;

/* The simulated driver runs work only while someone waits for it. */
static void *wait_until_stopped(void *stream)
{
    use_device(0);
    while (!waiter_stops) {
        MUST(cuStreamSynchronize(stream));
        sleep_for(MILLISECOND);
    }
    return NULL;
}

/* The same, for a program that always has work in flight and never frees. */
SCENARIO(a_busy_program_gives_pinned_memory_back_before_the_cgroup_ends_it)
{
    write_cgroup_file("memory.max", GIB);
    write_cgroup_file("memory.current", 100 * MIB);
    CUdeviceptr block = leave_pinned_memory_idle();
    struct busy_gpu gpu = start_keeping_busy();
    pthread_t waiter;
    MUST(pthread_create(&waiter, NULL, wait_until_stopped, gpu.stream));
    write_cgroup_file("memory.current", GIB - MIB);
    for (int i = 0; i < 100 && is_pinned(block); i++)
        keep_busy(&gpu);
    waiter_stops = true;
    MUST(pthread_join(waiter, NULL));
    SHOW(is_pinned(block));
}

SCENARIO(neighbour_that_imports)
{
    CUipcMemHandle handle;
    scenario_read_bytes(scenario_argument, &handle, sizeof handle);
    use_device(0);
    CUdeviceptr block;
    unsigned char first_byte;
    MUST(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    MUST(cuMemcpyDtoH(&first_byte, block, 1));
    SHOW(first_byte);
    MUST(cuIpcCloseMemHandle(block));
}

SCENARIO(an_importer_reads_the_exported_bytes)
{
    use_device(0);
    const size_t sizes[] = {5000, 5000, 3 * MIB + 1, 3 * MIB + 1};
    CUipcMemHandle previous = {0};
    paint(allocate(KIND_DEVICE, 5000), 99, 5000);
    for (size_t turn = 0; turn < LENGTH(sizes); turn++) {
        CUdeviceptr block = allocate_reused(KIND_DEVICE, sizes[turn]);
        paint(block, (unsigned char)(turn + 1), sizes[turn]);
        CUipcMemHandle handle;
        MUST(cuIpcGetMemHandle(&handle, block));
        /* Importers cache their mappings by handle. A small block's names its chunk, and repeats.
         */
        SHOW(sizes[turn] > MIB && memcmp(&handle, &previous, sizeof handle) == 0);
        previous = handle;

        char text[2 * sizeof handle + 1];
        scenario_write_bytes(text, &handle, sizeof handle);
        SHOW(scenario_wait(scenario_spawn("neighbour_that_imports", text, turn % 2)));
        MUST(cuMemFree(block));
        SHOW(cuIpcGetMemHandle(&handle, block));
    }
}
