/* A heap with no driver: its device, context and addresses are made up. */
#pragma once

#include "heap/pool.h"
#include "options/active.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/units.h"
#include "support/unit_test.h"

#include <stdlib.h>

static const struct device test_device = {.ordinal = 0, .memory = 80 * GIB};

/* A test's setup. It leaves the heap empty, with the default options, and the lock held. */
static inline int start_heap(void **state)
{
    (void)state;
    static struct options options;
    for (const struct option_row *row = option_table; row->name; row++)
        option_parse(row, NULL, &options, &(struct option_fault){0});
    options_activate(&options);
    fork_reset_variables();
    lock_start(false);
    accounts_start(64 * GIB);
    lock_take();
    return 0;
}

static inline int stop_heap(void **state)
{
    (void)state;
    lock_release();
    return 0;
}

#define HEAP_TEST(name) cmocka_unit_test_setup_teardown(name, start_heap, stop_heap)
