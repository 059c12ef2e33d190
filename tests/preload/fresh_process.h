/* cmocka tests that run under the real preload, on the simulated driver. Options are read once in a
 * process, so each test gets a child of its own, and may set them before its first CUDA call. */
#pragma once

#include "sim/control.h"
#include "support/driver_program.h"
#include "support/unit_test.h"

#include <sys/wait.h>
#include <unistd.h>

struct fresh_test {
    void (*body)(enum kind kind);
    enum kind kind;
};

static inline void run_in_fresh_process(void **state)
{
    const struct fresh_test *test = *state;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setenv("CUPOOL_STATS", "off", 1);
        test->body(test->kind);
        exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define FOR_KIND(body, KIND)                                                         \
    {                                                                                \
        #body " (" #KIND ")", run_in_fresh_process, NULL, NULL, &(struct fresh_test) \
        {                                                                            \
            body, KIND_##KIND                                                        \
        }                                                                            \
    }

#define FOR_EVERY_KIND(body) FOR_KIND(body, DEVICE), FOR_KIND(body, PINNED), FOR_KIND(body, MANAGED)

static inline void start_with(const char *name, const char *value)
{
    setenv(name, value, 1);
    use_device(0);
}

/* Before the start: has every freed block kept, with no sign that it will be asked for again. */
static inline void ask_for_no_evidence(void)
{
    setenv("CUPOOL_DECAY", "10s", 1);
}

/* Before the start: leaves cupool's thread nothing to do, so that it is not started. Its ticks come
 * at any moment, and a call that meets one may wait for more work, or miss a block. Like any decay
 * that the user sets, this asks for no evidence. */
static inline void ask_for_no_thread(void)
{
    setenv("CUPOOL_DECAY", "never", 1);
    setenv("CUPOOL_HEADROOM", "0", 1);
}

/* Has `count` blocks live at once, and then frees them in the same order. */
static inline void warm_many(enum kind kind, size_t count, size_t size)
{
    CUdeviceptr blocks[count];
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate(kind, size);
    for (size_t i = 0; i < count; i++)
        MUST(try_free(kind, blocks[i]));
}

static inline size_t misses(void)
{
    return sim_usage().allocations;
}

static inline size_t reserved(enum kind kind)
{
    struct sim_usage usage = sim_usage();
    return kind == KIND_DEVICE   ? usage.device_bytes
           : kind == KIND_PINNED ? usage.pinned_bytes
                                 : usage.managed_bytes;
}
