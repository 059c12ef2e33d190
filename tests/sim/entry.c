/* The way into the simulated driver: its lock, injected faults, start-up and cuGetProcAddress. */
#include "sim/sim.h"

#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool started, forked, shut_down;
static atomic_long calls_until_failure;
static _Thread_local bool thread_exposed, in_host_function, holds_lock;
static _Thread_local void (*before_return)(void);

void sim_before_next_return(void (*function)(void))
{
    before_return = function;
}

void sim_fail_call(long nth)
{
    calls_until_failure = nth;
}

void sim_expose_thread(bool exposed)
{
    thread_exposed = exposed;
}

bool sim_has_failed_call(void)
{
    return calls_until_failure <= 0;
}

static CUresult check(enum need need)
{
    if (thread_exposed && --calls_until_failure == 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUcontext context = sim_current();
    if (need == NEED_INIT)
        return CUDA_SUCCESS;
    if (!context)
        return need == NEED_CONTEXT ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
    return context->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : context->fault;
}

struct guard sim_enter(enum need need)
{
    if (!started || forked)
        return (struct guard){CUDA_ERROR_NOT_INITIALIZED};
    if (shut_down)
        return (struct guard){CUDA_ERROR_DEINITIALIZED};
    if (in_host_function)
        return (struct guard){CUDA_ERROR_NOT_PERMITTED};
    pthread_mutex_lock(&lock);
    holds_lock = true;
    return (struct guard){check(need)};
}

void sim_leave(struct guard *guard)
{
    if (holds_lock)
        pthread_mutex_unlock(&lock);
    holds_lock = false;
    if (guard && before_return) {
        void (*function)(void) = before_return;
        before_return = NULL;
        function();
    }
}

void sim_wait(void)
{
    pthread_cond_wait(&changed, &lock);
}

void sim_notify(void)
{
    pthread_cond_broadcast(&changed);
}

void sim_run_unlocked(CUhostFn function, void *argument)
{
    sim_leave(NULL);
    in_host_function = true;
    function(argument);
    in_host_function = false;
    pthread_mutex_lock(&lock);
    holds_lock = true;
}

void sim_die(const char *why)
{
    fprintf(stderr, "simulated driver: %s\n", why);
    abort();
}

static void note_fork(void)
{
    forked = true;
}

static void note_exit(void)
{
    shut_down = true;
}

static void start(void)
{
    card_open();
    atexit(note_exit);
    pthread_atfork(NULL, NULL, note_fork);
    started = true;
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(flags == 0);
    pthread_once(&once, start);
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    return sim_device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

static CUresult allocate_32_bit(unsigned *address, unsigned size)
{
    (void)size;
    *address = 0;
    return CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult wrapped_free_host(void *pointer)
{
    return cuMemFreeHost(pointer);
}

CUresult free_async_ptsz(CUdeviceptr address, CUstream stream) __asm__("cuMemFreeAsync_ptsz");

CUresult get_address_v1(const char *name, void **function, int version, cuuint64_t flags)
{
    /* The newest version of a name comes first. */
    static const struct {
        const char *name;
        int since;
        void *function;
    } table[] = {
#ifndef SIM_OLD_DRIVER
        {"cuGetProcAddress", 12000, cuGetProcAddress},
#endif
        {"cuGetProcAddress", 11030, get_address_v1},
        {"cuInit", 2000, cuInit},
        {"cuDriverGetVersion", 2020, cuDriverGetVersion},
        {"cuDevicePrimaryCtxRetain", 7000, cuDevicePrimaryCtxRetain},
        {"cuCtxSetCurrent", 4000, cuCtxSetCurrent},
        {"cuMemAlloc", 3020, cuMemAlloc},
        {"cuMemAlloc", 2000, allocate_32_bit},
        {"cuMemAllocPitch", 3020, cuMemAllocPitch},
        {"cuMemAllocManaged", 6000, cuMemAllocManaged},
        {"cuMemAllocHost", 3020, cuMemAllocHost},
        {"cuMemHostAlloc", 2020, cuMemHostAlloc},
        {"cuMemFree", 3020, cuMemFree},
        {"cuMemFreeHost", 2000, cuMemFreeHost},
        {"cuMemFreeAsync", 11020, cuMemFreeAsync},
    };
    REQUIRE(name && function);
    *function = NULL;
    for (size_t i = 0; !*function && i < sizeof table / sizeof *table; i++)
        if (strcmp(table[i].name, name) == 0 && table[i].since <= version)
            *function = table[i].function;
    if (*function == cuMemFreeAsync && flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        *function = free_async_ptsz;
    if (*function == cuMemFreeHost && getenv("SIM_WRAPPED"))
        *function = wrapped_free_host;
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#ifndef SIM_OLD_DRIVER
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    CUresult result = get_address_v1(name, function, version, flags);
    if (status)
        *status = result == CUDA_SUCCESS ? CU_GET_PROC_ADDRESS_SUCCESS
                                         : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return result == CUDA_ERROR_NOT_FOUND ? CUDA_SUCCESS : result;
}
#endif
