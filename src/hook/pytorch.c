#include "hook/pytorch.h"

#include "cupool/trace.h"
#include "hook/next_dlsym.h"

#include <dlfcn.h>
#include <errno.h>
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

/* NULL for an address in no library. */
static const char *library_at(const void *address)
{
    Dl_info object;
    return dladdr(address, &object) ? object.dli_fname : NULL;
}

/* Looks in a library that is loaded already, and in those that it needs. */
static void *look_in(const char *path, const char *name)
{
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *function = dlsym_of_glibc()(library, name);
    dlclose(library);
    return pytorch_is_hook(function) ? NULL : function;
}

/* Searches as the loader would have: the global scope, and then the caller's own, since Python
 * loads libraries RTLD_LOCAL. After a tail call the caller isn't known, which leaves the usual
 * name. NULL if there is no PyTorch, as for a weak reference. */
static void *find_real(const char *name, const void *caller)
{
    int programs_errno = errno;
    void *function = dlsym_of_glibc()(RTLD_NEXT, name);
    if (!function)
        function = look_in(library_at(caller), name);
    if (!function)
        function = look_in("libc10.so", name);
    /* The handle is never closed, so the function outlives the program's own dlclose. */
    if (function)
        dlopen(library_at(function), RTLD_LAZY | RTLD_NOLOAD);
    dlerror();
    errno = programs_errno;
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

    static usage_report *_Atomic found;
    usage_report *real = found;
    if (!real)
        found = real = find_real(PYTORCH_USAGE, __builtin_return_address(0));
    if (real)
        real(pointer, change, allocated, reserved, device);
}

void on_out_of_memory(int64_t size, size_t allocated, size_t reserved, struct torch_device device)
{
    if (device.type == TORCH_CUDA)
        cupool_trace_failure(pool, device.index, (size_t)size);

    static out_of_memory_report *_Atomic found;
    out_of_memory_report *real = found;
    if (!real)
        found = real = find_real(PYTORCH_OUT_OF_MEMORY, __builtin_return_address(0));
    if (real)
        real(size, allocated, reserved, device);
}
