#include "hook/pytorch.h"

#include "cupool/trace.h"
#include "trace/exports.h"

#include <stdint.h>

#define EXPORTED_AS(name) __asm__(name) __attribute__((visibility("default")))

static const char pool[] = "PyTorch";

/* c10::Device */
struct torch_device {
    int8_t type, index;
};

enum { TORCH_CUDA = 1 };

typedef void usage_report(void *pointer, int64_t change, size_t allocated, size_t reserved,
                          struct torch_device device);
typedef void out_of_memory_report(int64_t size, size_t allocated, size_t reserved,
                                  struct torch_device device);

usage_report on_usage EXPORTED_AS(PYTORCH_USAGE);
out_of_memory_report on_out_of_memory EXPORTED_AS(PYTORCH_OUT_OF_MEMORY);

bool pytorch_is_hook(const void *function)
{
    return function == on_usage || function == on_out_of_memory;
}

/* NULL if there is no PyTorch, as for a weak reference. PyTorch holds its allocator's mutex, so
 * this takes none of the loader's locks that a constructor runs under. The answer is kept by
 * caller, so that it is looked up again if PyTorch is unloaded and comes back elsewhere. */
static void *find_real(const void *hook, const char *name, const void *caller)
{
    enum { KEPT = 8 };
    static _Thread_local struct answer {
        const void *hook, *caller;
        void *function;
    } answers[KEPT];
    static _Thread_local unsigned count;
    for (const struct answer *answer = answers; answer < answers + KEPT; answer++)
        if (answer->caller == caller && answer->hook == hook)
            return answer->function;
    void *function = exports_find_other(hook, name);
    if (function)
        answers[count++ % KEPT] = (struct answer){hook, caller, function};
    return function;
}

/* In both hooks the real function comes last, so an exception from it leaves nothing half done. */
void on_usage(void *pointer, int64_t change, size_t allocated, size_t reserved,
              struct torch_device device)
{
    if (device.type == TORCH_CUDA && change > 0)
        cupool_trace_allocation(pool, device.index, pointer, (size_t)change);
    else if (device.type == TORCH_CUDA && change < 0)
        cupool_trace_free(pool, device.index, pointer, -(size_t)change);

    usage_report *real = find_real(on_usage, PYTORCH_USAGE, __builtin_return_address(0));
    if (real)
        real(pointer, change, allocated, reserved, device);
}

void on_out_of_memory(int64_t size, size_t allocated, size_t reserved, struct torch_device device)
{
    if (device.type == TORCH_CUDA)
        cupool_trace_failure(pool, device.index, (size_t)size);

    out_of_memory_report *real =
        find_real(on_out_of_memory, PYTORCH_OUT_OF_MEMORY, __builtin_return_address(0));
    if (real)
        real(size, allocated, reserved, device);
}
