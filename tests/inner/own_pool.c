/* Programs that report to the trace through cupool/trace.h. The argument names one. */
#include "support/driver_program.h"

#include <cupool/trace.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 200 };

static void blocks(void)
{
    use_device(0);
    char *slab = (char *)allocate(KIND_DEVICE, MIB);
    char name[] = "mine";
    errno = EDOM;
    cupool_trace_allocation(name, 0, slab, 100);
    cupool_trace_allocation(name, 0, slab + 512, 200);
    name[0] = 'w';
    cupool_trace_allocation(name, -1, slab + 1024, 300);
    cupool_trace_free("mine", 0, slab, 100);
    cupool_trace_failure("mine", 1, GIB);
    cupool_trace_mark("done");
    MUST(errno != EDOM);
}

static void bad_arguments(void)
{
    char block[1];
    cupool_trace_allocation("early", 0, block, 1);
    use_device(0);
    cupool_trace_allocation(NULL, 0, block, 1);
    cupool_trace_allocation("mine", 0, NULL, 1);
    cupool_trace_allocation("mine", -2, block, 1);
    cupool_trace_allocation("mine", INT_MAX, block, 1);
    cupool_trace_free(NULL, 0, block, 1);
    cupool_trace_free("mine", 0, NULL, 1);
    cupool_trace_failure(NULL, 0, 1);
    cupool_trace_mark(NULL);
}

static void marks(void)
{
    cupool_trace_mark("step");
    cupool_trace_mark("step");
    use_device(0);
    cupool_trace_mark("step");
    cupool_trace_mark("epoch");
    cupool_trace_mark("step");
}

static void *work(void *block)
{
    for (int round = 0; round < ROUNDS; round++) {
        cupool_trace_allocation("mine", 0, block, 1);
        cupool_trace_free("mine", 0, block, 1);
        cupool_trace_mark("step");
    }
    return NULL;
}

static void *flood(void *block)
{
    for (size_t size = 1; size <= 10000; size++) {
        cupool_trace_allocation("mine", 0, block, size);
        cupool_trace_free("mine", 0, block, size);
    }
    return NULL;
}

static void fork_a_worker(void)
{
    pid_t child = fork();
    if (child == 0) {
        work(&child);
        _exit(0);
    }
    int status;
    MUST(waitpid(child, &status, 0) != child || status != 0);
}

static void threads(void *(*function)(void *), bool forks)
{
    use_device(0);
    pthread_t workers[THREADS];
    char memory[THREADS];
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&workers[i], NULL, function, &memory[i]));
    for (int i = 0; forks && i < 20; i++)
        fork_a_worker();
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_join(workers[i], NULL));
}

static void leave(int number)
{
    (void)number;
    exit(7); // NOLINT(bugprone-signal-handler): programs do
}

static void report_at_exit(void)
{
    static char block[1];
    cupool_trace_allocation("mine", 0, block, 1);
    cupool_trace_mark("exit");
    allocate(KIND_DEVICE, MIB);
}

static void report_once(void)
{
    static char block[1];
    cupool_trace_allocation("mine", 0, block, 1);
    cupool_trace_free("mine", 0, block, 1);
}

/* More than a pipe holds, and less than the backlog does. */
static void reports_and_rests(void)
{
    use_device(0);
    for (int i = 0; i < 4000; i++)
        report_once();
    usleep(300000);
}

static void ring_soon(void (*handler)(int))
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
}

static void exits_in_a_handler(void)
{
    use_device(0);
    report_once();
    atexit(report_at_exit);
    ring_soon(leave);
    for (;;)
        report_once();
}

static atomic_bool is_done;

static void fork_and_wait(int number)
{
    (void)number;
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    is_done = true;
}

static void forks_in_a_handler(void)
{
    use_device(0);
    for (int i = 0; i < 20; i++) {
        is_done = false;
        ring_soon(fork_and_wait);
        while (!is_done)
            report_once();
    }
}

static void park(int number)
{
    (void)number;
    is_done = true;
    for (;;)
        pause();
}

static void *report_forever(void *unused)
{
    for (;;)
        report_once();
    return unused;
}

static void parks_in_a_handler(void)
{
    pthread_t worker;
    use_device(0);
    signal(SIGUSR1, park);
    MUST(pthread_create(&worker, NULL, report_forever, NULL));
    usleep(5000);
    pthread_kill(worker, SIGUSR1);
    while (!is_done)
        usleep(100);
}

int main(int count, char **arguments)
{
    MUST(count != 2);
    if (strcmp(arguments[1], "blocks") == 0)
        blocks();
    else if (strcmp(arguments[1], "bad_arguments") == 0)
        bad_arguments();
    else if (strcmp(arguments[1], "marks") == 0)
        marks();
    else if (strcmp(arguments[1], "exits_in_a_handler") == 0)
        exits_in_a_handler();
    else if (strcmp(arguments[1], "forks_in_a_handler") == 0)
        forks_in_a_handler();
    else if (strcmp(arguments[1], "parks_in_a_handler") == 0)
        parks_in_a_handler();
    else if (strcmp(arguments[1], "reports_and_rests") == 0)
        reports_and_rests();
    else if (strcmp(arguments[1], "floods") == 0)
        threads(flood, false);
    else
        threads(work, strcmp(arguments[1], "forks") == 0);
    return 0;
}
