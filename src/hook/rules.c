/* The hooks that only watch a call, and the rules that they follow.
 *
 * Every argument of these calls is an integer, a pointer or a small struct of them. The x86-64 and
 * aarch64 calling conventions give each such argument whole words, in registers and then on the
 * stack, and the caller cleans up. So one signature of enough words forwards them all, whichever
 * cuda.h the program was built with. Words past the last argument are junk that no one reads. */
#include "driver/context.h"
#include "gpu/barriers.h"
#include "gpu/captures.h"
#include "gpu/launches.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/hook.h"
#include "hook/watch.h"
#include "os/debug.h"
#include "os/exit.h"

typedef uintptr_t word;

/* The most is cuLaunchKernel, with eleven. */
#define WORDS \
    (word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l)

struct call {
    void *real;
    struct watch *watch; /* NULL unless there is a trace */
    word words[12];
};

static CUresult forward(const struct call *call)
{
    const word *w = call->words;
    return ((CUresult(*) WORDS)call->real)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8],
                                           w[9], w[10], w[11]);
}

/* Nearly any call may need memory. So every rule goes through this one, except those that end a
 * context or a capture. */
static CUresult needs_memory(struct call *call)
{
    bool retries =
        RULE(calls_retry_after_a_flush) &&
        (RULE(per_thread_streams_retry_too) || call->words[0] != (word)CU_STREAM_PER_THREAD);
    return retries ? WITH_IDLE_MEMORY(forward(call)) : forward(call);
}

static CUresult launches(struct call *call)
{
    launch_begin();
    CUresult result = needs_memory(call);
    launch_end();
    return result;
}

static CUresult launches_on(struct call *call, word stream)
{
    barriers_note_work((CUstream)stream);
    return launches(call);
}

static CUresult launches_kernel(struct call *call)
{
    return launches_on(call, call->words[8]);
}

static CUresult launches_configured(struct call *call)
{
    const CUlaunchConfig *configuration = (const CUlaunchConfig *)call->words[0];
    return launches_on(call, configuration ? (word)configuration->hStream : 0);
}

static CUresult launches_on_first(struct call *call)
{
    return launches_on(call, call->words[0]);
}

static CUresult copies_on_second(struct call *call)
{
    barriers_note_work((CUstream)call->words[1]);
    return needs_memory(call);
}

static CUresult copies_on_fourth(struct call *call)
{
    barriers_note_work((CUstream)call->words[3]);
    return needs_memory(call);
}

static CUresult forward_address(struct call *call, int position, enum intent intent)
{
    call->words[position] = heap_look_up(call->words[position], intent, &(struct extent){0});
    return needs_memory(call);
}

static CUresult reads_second(struct call *call)
{
    return forward_address(call, 1, INTENT_READ);
}

static CUresult alters_first(struct call *call)
{
    return RULE(advice_ends_reuse) ? forward_address(call, 0, INTENT_ALTER) : forward(call);
}

static CUresult alters_second(struct call *call)
{
    return forward_address(call, 1, INTENT_ALTER);
}

static CUresult alters_third(struct call *call)
{
    return forward_address(call, 2, INTENT_ALTER);
}

/* (addresses, sizes, count, ...) */
static CUresult alters_batch(struct call *call)
{
    CUresult result = needs_memory(call);
    const CUdeviceptr *addresses = (const CUdeviceptr *)call->words[0];
    for (size_t i = 0; result == CUDA_SUCCESS && i < call->words[2]; i++)
        heap_look_up(addresses[i], INTENT_ALTER, &(struct extent){0});
    return result;
}

/* (stream, address, length, flags). The driver takes no length but 0 or the one that it knows. */
static CUresult attaches(struct call *call)
{
    struct extent extent;
    word *length = &call->words[2];
    call->words[1] = heap_look_up(call->words[1], INTENT_ALTER, &extent);
    if (*length == extent.size)
        *length = RULE(attach_takes_the_requested_length) ? extent.held : extent.size;
    else if (*length == extent.held)
        *length = extent.size;
    return needs_memory(call);
}

static void may_change_contexts(const struct call *call, enum context_call what, word subject)
{
    if (call->watch)
        watch_contexts(call->watch, what, subject);
}

/* Each version of cuCtxCreate has the device last. */
static int device_position(enum hook hook)
{
    return hook == HOOK_cuCtxCreate_v2 ? 2 : hook == HOOK_cuCtxCreate_v3 ? 4 : 3;
}

/* The new context is current afterwards. */
static CUresult creates_context(struct call *call)
{
    if (call->watch)
        watch_contexts(call->watch, CONTEXT_CREATE,
                       call->words[device_position(call->watch->hook)]);
    CUresult result = needs_memory(call);
    if (result == CUDA_SUCCESS)
        heap_context_created();
    return result;
}

static CUresult retain(struct call *call, CUdevice ordinal, bool green)
{
    if (driver_refuses_this_thread())
        return forward(call);
    may_change_contexts(call, green ? CONTEXT_CREATE : CONTEXT_RETAIN, (word)ordinal);
    struct device *device = heap_begin_retain(ordinal);
    CUresult result = needs_memory(call);
    heap_end_retain(device, result == CUDA_SUCCESS ? *(CUcontext *)call->words[0] : NULL, green);
    return result;
}

/* (&context, device) */
static CUresult retains_primary(struct call *call)
{
    return retain(call, (CUdevice)call->words[1], false);
}

/* (&context, resources, device, flags). Measured: the handle serves as a CUcontext too. */
static CUresult creates_green(struct call *call)
{
    return retain(call, (CUdevice)call->words[2], true);
}

static CUresult destroys_green(struct call *call)
{
    if (driver_refuses_this_thread())
        return forward(call);
    may_change_contexts(call, CONTEXT_DESTROY, call->words[0]);
    return heap_destroy_green((CUcontext)call->words[0], call->real);
}

static CUresult enables_peer_access(struct call *call)
{
    CUresult result = needs_memory(call);
    if (result == CUDA_SUCCESS)
        heap_peer_access_enabled((CUcontext)call->words[0]);
    return result;
}

static CUresult destroys_context(struct call *call)
{
    if (driver_refuses_this_thread())
        return forward(call);
    may_change_contexts(call, CONTEXT_DESTROY, call->words[0]);
    return heap_destroy_context((CUcontext)call->words[0], call->real);
}

static CUresult releases_primary(struct call *call)
{
    if (driver_refuses_this_thread())
        return forward(call);
    may_change_contexts(call, CONTEXT_RELEASE, call->words[0]);
    return heap_release_primary((CUdevice)call->words[0], call->real);
}

static CUresult resets_primary(struct call *call)
{
    if (driver_refuses_this_thread())
        return forward(call);
    may_change_contexts(call, CONTEXT_RESET, call->words[0]);
    return heap_reset_primary((CUdevice)call->words[0], call->real);
}

static CUresult begins_capture(struct call *call)
{
    struct capture *capture = heap_begin_capture((CUstream)call->words[0]);
    if (!capture)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = needs_memory(call);
    capture_note_begun(capture, result);
    return result;
}

/* Measured: destroying a stream ends its capture too. */
static CUresult ends_capture(struct call *call)
{
    CUresult result = forward(call);
    capture_note_ended((CUstream)call->words[0], result);
    return result;
}

/* A thread that a signal has interrupted goes straight to the driver, so the heap can't learn that
 * a context has gone. That is taken for the work of an exit handler, which stops cupool's threads.
 */
static CUresult forward_interrupted(const struct call *call, CUresult (*rule)(struct call *))
{
    if ((rule == destroys_context || rule == resets_primary) &&
        RULE(an_unseen_teardown_stops_the_threads))
        exit_note_begun();
    CUresult result = forward(call);
    if (rule == releases_primary && result == CUDA_SUCCESS &&
        !driver_primary_is_active((CUdevice)call->words[0]))
        exit_note_begun();
    return result;
}

#define TYPED(name)
#define RULED(name, rule)                                                                         \
    __attribute__((visibility("default"))) CUresult hook_##name WORDS __asm__(#name);             \
    CUresult hook_##name WORDS                                                                    \
    {                                                                                             \
        struct call call = {hook_enter(HOOK_##name), NULL, {a, b, c, d, e, f, g, h, i, j, k, l}}; \
        if (!call.real)                                                                           \
            return CUDA_ERROR_NOT_FOUND;                                                          \
        if (lock_was_interrupted())                                                               \
            return forward_interrupted(&call, rule);                                              \
        if (!tracing)                                                                             \
            return rule(&call);                                                                   \
        struct watch watch = watch_begin(HOOK_##name);                                            \
        call.watch = &watch;                                                                      \
        return watch_end(&watch, rule(&call));                                                    \
    }
HOOKS(TYPED, RULED)
