/* What a traced run notes of a call that is no allocation: whether it has created or torn down a
 * context, taken memory for the driver's own needs, or run out of memory.
 *
 * Code is loaded lazily, so nearly any call may take memory, but none does so quickly. Calls are
 * also slow whenever the GPU is behind. So a call is blamed (heap/charges.h) only if it was slow
 * and the device's free memory changed meanwhile, which is far cheaper to ask than NVML.
 *
 * Each function takes the lock itself, and keeps errno. */
#pragma once

#include "gpu/devices.h"
#include "hook/hook.h"
#include "trace/file.h"

struct watch {
    enum hook hook;
    uint64_t began;
    const struct device *device; /* that the call names, or NULL for the current one */
    bool changes_contexts;
};

/* These bracket the call, with all its retries. The second returns `result`. */
struct watch watch_begin(enum hook hook);
CUresult watch_end(const struct watch *watch, CUresult result);

/* The same around the call of a typed hook, as in WATCHED(HOOK_cuMemMap, real(...)). */
#define WATCHED(hook, call)                                                      \
    ({                                                                           \
        bool is_watched = tracing;                                               \
        struct watch watch = is_watched ? watch_begin(hook) : (struct watch){0}; \
        CUresult watched_result = (call);                                        \
        is_watched ? watch_end(&watch, watched_result) : watched_result;         \
    })

enum context_call {
    CONTEXT_CREATE,
    CONTEXT_RETAIN,
    CONTEXT_RELEASE,
    CONTEXT_RESET,
    CONTEXT_DESTROY
};

/* Comes before such a call. `subject` is the context's handle for CONTEXT_DESTROY, and otherwise
 * the device. */
void watch_contexts(struct watch *watch, enum context_call what, uintptr_t subject);
