/* Gives the trace the events of a training job, by a clock of its own, so that a day takes seconds.
 *
 *   long_job TWIST STACKS EVENTS_PER_SECOND SECONDS
 *
 * In a step, each stack allocates a tensor, and then they are all freed. One more stack leaks a
 * tensor each minute. At the end everything is freed, as Python does. It prints what a reader of
 * the trace should find. The twists are in twist_step() and main(). */
#include "options/options.h"
#include "os/lock.h"
#include "os/units.h"
#include "trace/events.h"
#include "trace/inner.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_STACKS = 2048, LEAK = 1000003, TICKS_PER_SECOND = 10, OUT_OF_MEMORY = 2 };

static const uintptr_t base = 0x7f0000000000;

static const char *twist;
static uint64_t now, between_events, ticks;
static const struct stack *stacks[MOST_STACKS];
static struct traced_pool tensors, segments = {.kind = KIND_VMM};
static size_t allocations, live, peak, leaks;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = timespec_of(now);
    return 0;
}

static bool is(const char *name)
{
    return strcmp(twist, name) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void collect_stacks(size_t path)
{
    static volatile int sink;
    if (path >= MOST_STACKS) {
        stacks[path - MOST_STACKS] = stacks_current();
        return;
    }
    collect_stacks(2 * path);
    sink++;
    collect_stacks(2 * path + 1);
    sink++;
}

static void pass_time(void)
{
    now += between_events;
    if (now < (ticks + 1) * (SECOND / TICKS_PER_SECOND) || is("no_ticks"))
        return;
    ticks = now / (SECOND / TICKS_PER_SECOND);
    if (!is("grows") || trace_lacks_a_charge())
        trace_charge(0, is("grows") ? 2 * GIB : GIB + leaks, CHARGE_ROUTINE, NULL);
    trace_tick();
}

static void report(enum record_type type, struct traced_block block, const struct stack *stack)
{
    lock_release();
    trace_inner_call(&(struct inner_call){type, "tensors", 0, block.address, block.size, stack});
    lock_take();
}

static void allocate(struct traced_block block, const struct stack *stack)
{
    report(RECORD_ALLOCATE, block, stack);
    allocations++;
    live += block.size;
    peak = larger(peak, live);
    pass_time();
}

static void release(struct traced_block block, const struct stack *stack)
{
    report(RECORD_FREE, block, stack);
    live -= block.size;
    pass_time();
}

static struct traced_block tensor(size_t index)
{
    return (struct traced_block){&tensors, base + index * MIB, 512 * (1 + index)};
}

static struct traced_block leaked(size_t index)
{
    return (struct traced_block){&tensors, base + (MOST_STACKS + index) * MIB, LEAK};
}

/* It comes when all of the step's tensors are live. */
static void twist_step(uint64_t step)
{
    if (is("fails")) {
        trace_failure(&tensors, live, stacks[0], OUT_OF_MEMORY);
    } else if (is("resets")) {
        /* Each context has a block, which outlives one step. */
        struct traced_pool pool = {.context = step + 1};
        trace_allocation((struct traced_block){&pool, base + step, 1}, stacks[0], OUTCOME_MISS);
        trace_reset(step, stacks[0]);
    } else if (is("grows")) {
        /* The driver's memory changes just after NVML's figure has, which then stays. */
        struct traced_block segment = {&segments, step, MIB};
        struct traced_block passing = {&tensors, base - step * MIB, 512};
        if (step == 500)
            trace_charge(0, 2 * GIB, CHARGE_ROUTINE, NULL);
        trace_allocation(segment, stacks[0], OUTCOME_EXTERNAL);
        trace_mapping(segment, passing.address);
        allocate(passing, stacks[0]);
        release(passing, NULL);
    } else if (is("maps")) {
        /* Each is mapped a step after its creation, and released 99 steps after that. */
        trace_allocation((struct traced_block){&segments, step, MIB}, stacks[0], OUTCOME_EXTERNAL);
        if (step > 1)
            trace_mapping((struct traced_block){&segments, step - 1, MIB}, base + (step - 1) * MIB);
        if (step > 100)
            trace_free((struct traced_block){&segments, step - 100, MIB}, NULL, FREE_KIND_PLAIN);
    }
}

static void train(size_t stack_count, uint64_t duration)
{
    uint64_t step = 0;
    while (now < duration) {
        lock_release();
        trace_mark("step", ++step);
        lock_take();
        for (size_t i = 0; i < stack_count; i++)
            allocate(tensor(i), stacks[i]);
        twist_step(step);
        while (!is("no_leak") && leaks < now / (60 * SECOND))
            allocate(leaked(leaks++), stacks[stack_count]);
        for (size_t i = stack_count; i-- > 0;)
            release(tensor(i), stacks[i]);
    }
    printf("{\"steps\": %zu, \"allocations\": %zu, \"peak\": %zu, \"leaked\": %zu}\n", (size_t)step,
           allocations, peak, live);
    fflush(stdout);
}

/* Another thread's tensor takes the address of a device block whose free then fails. */
static void fail_to_free(void)
{
    struct unfinished_free call;
    struct traced_block block = {&(struct traced_pool){.context = 1}, base, MIB};
    trace_allocation(block, NULL, OUTCOME_MISS);
    trace_free_begins(&call, block, NULL, FREE_KIND_PLAIN);
    report(RECORD_ALLOCATE, tensor(0), NULL);
    trace_free_ends(&call, false);
}

static void *report_a_known_tensor(void *unused)
{
    struct inner_call call = {RECORD_ALLOCATE, "tensors", 0, base, 7, stacks[0]};
    trace_inner_call(&call);
    call.type = RECORD_FREE;
    trace_inner_call(&call);
    return unused;
}

/* It never ends if the other thread waits for the lock, which this one has. */
static void keep_the_lock(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, report_a_known_tensor, NULL) == 0)
        pthread_join(thread, NULL);
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    twist = arguments[1];
    between_events = SECOND / strtoul(arguments[3], NULL, 10);

    static struct options options;
    static struct process process;
    options_read(&options);
    process_describe(&process, 0);
    lock_start(false);
    stacks_start(false);
    trace_start(&options, &process);
    collect_stacks(1);
    lock_take();
    tensors.name = trace_name("tensors");
    train(strtoul(arguments[2], NULL, 10), strtoul(arguments[4], NULL, 10) * SECOND);

    if (is("fails_to_free"))
        fail_to_free();
    if (is("keeps_the_lock"))
        keep_the_lock();
    if (is("killed_after_a_tick"))
        trace_tick();
    if (is("killed_after_a_flush"))
        trace_flush(FLUSH_TRIM, NO_DEVICE);
    if (is("killed_after_a_failure"))
        trace_failure(&tensors, live, NULL, OUT_OF_MEMORY);
    if (strncmp(twist, "killed", strlen("killed")) == 0)
        raise(SIGKILL);
    if (is("forks") && fork() == 0) {
        trace_close(); /* as the heap does in a child */
        trace_tick();
        trace_stop(0);
        _exit(0);
    }
    wait(NULL);
    while (leaks > 0)
        release(leaked(--leaks), NULL);
    trace_stop(0);
    lock_release();
}
