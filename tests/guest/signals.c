/* Programs that end from a signal handler, for test_guest.py. They end with status 7. */
#include "cupool/cupool.h"
#include "cupool/trace.h"
#include "parity/scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { STATUS = 7 };

static void leave(int number)
{
    (void)number;
    exit(STATUS); // NOLINT(bugprone-signal-handler): programs do
}

static void leave_at_once(int number)
{
    (void)number;
    _exit(STATUS);
}

SCENARIO(exits_at_a_random_moment)
{
    use_device(0);
    warm(KIND_DEVICE, MIB);
    signal(SIGALRM, strcmp(scenario_argument, "exit") == 0 ? leave : leave_at_once);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 3000 + getpid() % 977}, NULL);
    /* One size stays in the thread cache, and the others need the lock. */
    for (size_t i = 0;; i++)
        MUST(cuMemFree(allocate(KIND_DEVICE, i % 4 ? MIB : 1000 + i % 97)));
}

SCENARIO(exits_inside_the_driver)
{
    use_device(0);
    allocate(KIND_DEVICE, 1000);
    signal(SIGALRM, leave);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 3000}, NULL);
    for (;;)
        cuCtxSynchronize();
}

SCENARIO(ends_on_a_small_stack)
{
    use_device(0);
    warm(KIND_DEVICE, MIB);
    /* The kernel's own frame takes most of it, and an overflow meets the page below. */
    size_t size = 20 * KIB;
    size_t guard = 64 * KIB;
    char *pages = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(mprotect(pages + guard, size, PROT_READ | PROT_WRITE));
    MUST(sigaltstack(&(stack_t){.ss_sp = pages + guard, .ss_size = size}, NULL));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leave_at_once, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGALRM);
}

/* The rest puts functions in the place of libc's, as a sanitizer does. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

/* The signal comes at the `countdown`th call of a function from a library. */
static _Thread_local struct {
    const char *function, *library;
    int countdown;
} trap;

static void set_trap(const char *function, const char *library, int countdown)
{
    signal(SIGALRM, leave);
    trap.function = function;
    trap.library = library;
    trap.countdown = countdown;
}

static int call_after_trap(const char *function, void *_Atomic *next, const void *caller,
                           pthread_mutex_t *mutex)
{
    Dl_info object;
    if (trap.countdown > 0 && strcmp(function, trap.function) == 0 && dladdr(caller, &object) &&
        strstr(object.dli_fname, trap.library)) {
        if (--trap.countdown == 0)
            raise(SIGALRM);
    }
    if (!*next)
        *next = dlsym(RTLD_NEXT, function);
    return ((int (*)(pthread_mutex_t *))*next)(mutex);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static void *_Atomic next;
    return call_after_trap(__func__, &next, __builtin_return_address(0), mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static void *_Atomic next;
    return call_after_trap(__func__, &next, __builtin_return_address(0), mutex);
}

static CUdeviceptr on_device, pinned;

static void clean_up(void)
{
    CUresult first = try_free(KIND_DEVICE, on_device);
    printf("freed: %d %d\n", first, try_free(KIND_PINNED, pinned));
    printf("allocated: %d\n", try_allocate(KIND_DEVICE, 4000, &on_device));
    printf("reset: %d\n", cuDevicePrimaryCtxReset(0));
    /* Time for cupool's thread to use the context that has gone. */
    usleep(300000);
}

static void clean_up_at_exit(void)
{
    use_device(0);
    on_device = allocate(KIND_DEVICE, 3000);
    /* The driver would not know the second block of a slab. */
    allocate(KIND_PINNED, 100);
    pinned = allocate(KIND_PINNED, 100);
    atexit(clean_up);
}

SCENARIO(exits_with_the_lock_held)
{
    clean_up_at_exit();
    set_trap("pthread_mutex_unlock", "libcupool", 1);
    allocate(KIND_DEVICE, 5000);
}

/* In a traced run, this holds a mutex of cupool's, but not the lock that its thread needs. */
SCENARIO(exits_as_it_reports_a_block)
{
    clean_up_at_exit();
    warm(KIND_DEVICE, MIB);
    cupool_trace_free("mine", 0, &pinned, 1);
    set_trap("pthread_mutex_unlock", "libcupool", 1);
    cupool_trace_free("mine", 0, &pinned, 1);
}

static void retain_and_release(int number)
{
    (void)number;
    cuDevicePrimaryCtxRetain(&(CUcontext){0}, 0);
    cuDevicePrimaryCtxRelease(0);
}

SCENARIO(goes_on_after_a_release_in_a_handler)
{
    use_device(0);
    cupool_trace_free("mine", 0, &pinned, 1);
    set_trap("pthread_mutex_unlock", "libcupool", 1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = retain_and_release}, NULL);
    cupool_trace_free("mine", 0, &pinned, 1);
    allocate(KIND_DEVICE, 1000);
    MUST(cuDevicePrimaryCtxReset(0));
}

/* The simulated driver takes its lock once in each call, and a free's second call is in its wait.
 */
SCENARIO(exits_as_a_free_waits)
{
    clean_up_at_exit();
    for (long pairs = strtol(scenario_argument, NULL, 10); pairs > 1; pairs--)
        MUST(cuMemFree(allocate(KIND_DEVICE, 5000)));
    CUdeviceptr block = allocate(KIND_DEVICE, 5000);
    set_trap("pthread_mutex_lock", "libcuda", 2);
    cuMemFree(block);
}

static cupool_resource *pool;
static void *from_pool;

static void close_pool(void)
{
    printf("freed: %d\n", cupool_deallocate(pool, from_pool, 1000, CUPOOL_NO_STREAM));
    cupool_resource_destroy(pool);
    puts("destroyed");
}

SCENARIO(exits_inside_a_resource)
{
    use_device(0);
    MUST(cupool_device_pool_create(0, 0, 0, &pool));
    MUST(cupool_allocate(pool, 1000, CUPOOL_NO_STREAM, &from_pool));
    atexit(close_pool);
    set_trap("pthread_mutex_unlock", "libcupool", 1);
    cupool_allocate(pool, 1000, CUPOOL_NO_STREAM, &(void *){0});
}

static _Thread_local bool malloc_is_locked;

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void glibc_free(void *pointer) __asm__("__libc_free");

static void enter_malloc(void)
{
    if (malloc_is_locked)
        abort();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
void *malloc(size_t size)
{
    enter_malloc();
    return glibc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    enter_malloc();
    return glibc_calloc(count, size);
}

void free(void *pointer)
{
    if (pointer)
        enter_malloc();
    glibc_free(pointer);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* As a handler that has interrupted malloc. */
SCENARIO(ends_with_malloc_locked)
{
    use_device(0);
    for (int i = 0; i < 10; i++)
        FOR_EACH_KIND (kind)
            warm(kind, 1000);
    /* These are still in the trace's backlog. */
    for (uintptr_t address = 1; address <= 100; address++)
        cupool_trace_allocation("mine", 0, (void *)address, 1);
    malloc_is_locked = true;
    _exit(STATUS);
}

#endif
