/* The GPUs that the process has used, and their primary contexts. A record lasts until the process
 * ends. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct device {
    struct device *next;
    int ordinal;
    uint64_t identity; /* see driver_device_identity() */
    size_t memory;
    bool integrated;       /* its memory is the host's */
    bool frees_on_streams; /* it has cuMemFreeAsync */
    CUcontext primary;     /* NULL until it has been retained */
    unsigned primary_retains;
    bool primary_claimed;
};

/* They are in the order of their ordinals. */
const struct device *devices_first(void);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define FOR_EACH_DEVICE(each) \
    for (const struct device *each = devices_first(); each; each = each->next)
// NOLINTEND(bugprone-macro-parentheses)

bool devices_are_several(void);

/* NULL if the driver knows no such device, or the host is out of memory. */
struct device *device_get_unlocking(int ordinal);

/* The same for the device of the current context. */
struct device *device_current_unlocking(void);

/* Gets the device for a call that retains, releases or resets its primary context. Those go one at
 * a time, or a retain could bring the context back before a release has seen that it went. */
struct device *device_claim_primary_unlocking(int ordinal);

/* Ends the claim. `device` may be NULL. */
void device_unclaim_primary(struct device *device);

/* `primary` is NULL for a retain that gives no handle, as a new green context's. */
void device_count_retain(struct device *device, CUcontext primary);
void device_count_release(struct device *device);
