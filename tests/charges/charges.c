/* Programs for test_charges.py. They wait for answers of the fake NVML, never for a time. */
#include "os/spin.h"
#include "parity/kernels.h"
#include "parity/scenario.h"
#include "programs/fake_nvml.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define NVML "libnvidia-ml.so.1"

static struct fake_nvml *nvml(void)
{
    return dlsym(dlopen(NVML, RTLD_LAZY), "fake_nvml");
}

static void wait_for_answers(size_t count)
{
    for (size_t wanted = nvml()->answers + count; nvml()->answers < wanted;)
        sleep_for(MILLISECOND);
}

/* One answer may be under way, two have to agree, and the next shows that they are recorded. */
static void wait_for_a_sample(void)
{
    wait_for_answers(4);
}

/* Takes memory of the simulated card with no call that cupool could see. */
static void take_unseen(size_t size)
{
    CUresult (*card_take)(int, size_t) = dlsym(RTLD_DEFAULT, "card_take");
    MUST(card_take(0, size));
}

/* The simulated driver runs the function inside the synchronization, which is then slow. */
static void during_a_slow_call(CUhostFn function)
{
    MUST(cuLaunchHostFunc(NULL, function, NULL));
    MUST(cuStreamSynchronize(NULL));
}

static void nap(void *unused)
{
    (void)unused;
    sleep_for(MILLISECOND / 4);
}

static void load(void *unused)
{
    take_unseen(10 * MIB);
    nap(unused);
}

/* ---- For either driver ---- */

SCENARIO(allocates_and_exits)
{
    use_device(0);
    use_device(0);
    MUST(cuDevicePrimaryCtxRelease(0));
    allocate(KIND_DEVICE, 512 * MIB);
}

SCENARIO(grows_local_memory)
{
    use_device(0);
    MUST(launch(load_kernel("deep"), 0));
    MUST(cuCtxSynchronize());
}

SCENARIO(captures_for_a_while)
{
    use_device(0);
    CUdeviceptr block = allocate(KIND_DEVICE, MIB);
    CUstream stream = new_stream();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 30; i++) {
        sleep_for(10 * MILLISECOND);
        MUST(cuMemsetD8Async(block, 0, MIB, stream));
    }
    CUgraph graph;
    MUST(cuStreamEndCapture(stream, &graph) || cuGraphDestroy(graph));
}

SCENARIO(looks_for_nvml)
{
    use_device(0);
    allocate(KIND_DEVICE, MIB);
    SHOW(dlopen(NVML, RTLD_LAZY | RTLD_NOLOAD) != NULL);
}

/* ---- Contexts ---- */

SCENARIO(resets_and_starts_again)
{
    use_device(0);
    allocate(KIND_DEVICE, 20 * MIB);
    MUST(cuDevicePrimaryCtxReset(0));
    use_device(0);
}

SCENARIO(has_contexts_on_two_devices)
{
    use_device(0);
    CUcontext second;
    MUST(create_context(&second, 0, 1));
    allocate(KIND_DEVICE, 20 * MIB);
    MUST(cuCtxDestroy(second));
}

static void release_primary(void)
{
    MUST(cuDevicePrimaryCtxRelease(0));
}

SCENARIO(releases_at_exit_as_the_runtime_does)
{
    use_device(0);
    atexit(release_primary);
    allocate(KIND_DEVICE, 20 * MIB);
}

SCENARIO(retains_all_the_time)
{
    use_device(0);
    size_t before = nvml()->answers;
    for (int i = 0; i < 1000; i++) {
        use_device(0);
        release_primary();
    }
    printf("%zu\n", nvml()->answers - before);
}

/* ---- Causes ---- */

SCENARIO(loses_memory_unseen)
{
    use_device(0);
    during_a_slow_call(nap);
    take_unseen(100 * MIB);
    sleep_for(10 * MILLISECOND);
    during_a_slow_call(nap);
    wait_for_a_sample();
    _exit(0);
}

static void load_quickly(void *unused)
{
    (void)unused;
    take_unseen(10 * MIB);
    /* A sleep would take longer. */
    struct spin spin = {.longest = 50 * MICROSECOND};
    while (spin_again(&spin))
        continue;
}

SCENARIO(loads_in_a_barely_slow_call)
{
    use_device(0);
    during_a_slow_call(load_quickly);
}

static void leak(void)
{
    take_unseen(2 * MIB);
}

SCENARIO(never_stops_losing_memory)
{
    use_device(0);
    nvml()->before_answer = leak;
    wait_for_answers(6);
    _exit(0);
}

static struct fake_nvml *loaded_nvml;

static void load_until_nvml_has_seen_it(void *unused)
{
    /* Just after a round, so that the next one is the first to see it. */
    wait_for_answers(1);
    load(unused);
    wait_for_answers(1);
}

SCENARIO(loads_while_the_sampler_asks)
{
    use_device(0);
    during_a_slow_call(load_until_nvml_has_seen_it);
    wait_for_a_sample();
}

static atomic_bool is_asking, has_acted;

static void hold_the_answer(void)
{
    loaded_nvml->before_answer = NULL;
    is_asking = true;
    while (!has_acted)
        sleep_for(MILLISECOND);
}

static void *free_while_nvml_is_asked(void *block)
{
    while (!is_asking)
        sleep_for(MILLISECOND);
    MUST(cuMemFree((CUdeviceptr)block));
    has_acted = true;
    return NULL;
}

/* The change is so small that only the trace's own figures can show it. */
SCENARIO(frees_while_nvml_answers)
{
    use_device(0);
    loaded_nvml = nvml();
    pthread_t thread;
    void *block = (void *)allocate(KIND_DEVICE, 8 * MIB);
    MUST(pthread_create(&thread, NULL, free_while_nvml_is_asked, block));
    wait_for_answers(1);
    loaded_nvml->before_answer = hold_the_answer;
    during_a_slow_call(load);
    MUST(pthread_join(thread, NULL));
}

/* ---- Costs ---- */

SCENARIO(waits_often)
{
    use_device(0);
    size_t before = nvml()->answers;
    for (int i = 0; i < 1000; i++)
        during_a_slow_call(nap);
    printf("%zu\n", nvml()->answers - before);
}

static void let_a_neighbour_allocate(void *unused)
{
    take_unseen(4096);
    loaded_nvml->others_bytes += 4096;
    nap(unused);
}

static void answer_slowly(void)
{
    sleep_for(5 * MILLISECOND);
}

SCENARIO(waits_often_on_a_shared_card)
{
    use_device(0);
    loaded_nvml = nvml();
    loaded_nvml->before_answer = answer_slowly;
    size_t before = loaded_nvml->answers;
    for (int i = 0; i < 1000; i++)
        during_a_slow_call(let_a_neighbour_allocate);
    printf("%zu\n", loaded_nvml->answers - before);
    during_a_slow_call(load);
}

SCENARIO(says_whether_nvml_is_still_asked)
{
    use_device(0);
    size_t before = nvml()->answers;
    during_a_slow_call(load);
    MUST(cuDevicePrimaryCtxReset(0));
    use_device(0);
    SHOW(nvml()->answers > before);
}

/* ---- Running out ---- */

SCENARIO(runs_out_in_a_launch)
{
    use_device(0);
    CUfunction kernel = load_kernel("deep");
    allocate(KIND_DEVICE, total_memory() - 512 * MIB);
    SHOW(launch(kernel, 0));
    _exit(0);
}

SCENARIO(launches_once_the_cache_has_made_way)
{
    use_device(0);
    CUfunction kernel = load_kernel("deep");
    MUST(cuMemFree(allocate(KIND_DEVICE, total_memory() - 512 * MIB)));
    SHOW(launch(kernel, 0));
}

SCENARIO(has_no_room_for_a_context)
{
    MUST(cuInit(0));
    SHOW(cuDevicePrimaryCtxRetain(&(CUcontext){0}, 1));
}

/* ---- The thread ---- */

static int count_samplers(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[300];
        char name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        count += fgets(name, sizeof name, file) && strcmp(name, "cupool-trace\n") == 0;
        fclose(file);
    }
    if (tasks)
        closedir(tasks);
    return count;
}

SCENARIO(ends_its_main_thread)
{
    use_device(0);
    allocate(KIND_DEVICE, 20 * MIB);
    pthread_exit(NULL);
}

static size_t answers_before_exit;

static void show_last_sample(void)
{
    SHOW(loaded_nvml->answers - answers_before_exit >= 2);
}

/* So large a change takes two readings, and a routine round makes only one. */
static void lose_memory_and_exit(int number)
{
    (void)number;
    take_unseen(100 * MIB);
    answers_before_exit = loaded_nvml->answers;
    exit(0);
}

static void prepare_to_exit(void)
{
    atexit(show_last_sample);
    use_device(0);
    loaded_nvml = nvml();
}

SCENARIO(exits)
{
    prepare_to_exit();
    lose_memory_and_exit(0);
}

SCENARIO(exits_in_a_handler)
{
    prepare_to_exit();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = lose_memory_and_exit}, NULL);
    raise(SIGUSR1);
}

static void show_signal_mask(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    loaded_nvml->before_answer = NULL;
    SHOW(sigismember(&blocked, SIGSEGV) && sigismember(&blocked, SIGINT));
    is_asking = true;
    sleep_for(50 * MILLISECOND);
    has_acted = true;
}

SCENARIO(forks_while_nvml_answers)
{
    use_device(0);
    loaded_nvml = nvml();
    loaded_nvml->before_answer = show_signal_mask;
    while (!is_asking)
        sleep_for(MILLISECOND);
    SHOW(count_samplers());
    pid_t child = fork();
    if (child == 0) {
        SHOW(has_acted);
        SHOW(count_samplers());
        exit(0);
    }
    MUST(scenario_wait(child));
}
