/* Reaches the driver by one route, and allocates and frees twice with each allocating function.
 * Built without libcuda for the routes that load it, and with it for "linked". */
#include "support/cuda_versions.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef CUresult lookup_v2(const char *, void **, int, cuuint64_t, void *);

static const char *route;

static void *look_up(const char *name, const char *suffix, cuuint64_t flags)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    void *function = NULL;
    if (strcmp(route, "v1") == 0) {
        __typeof__(get_address_v1) *get = dlsym(library, "cuGetProcAddress");
        get("cuGetProcAddress", (void **)&get, 11030, 0);
        get(name, &function, 11030, flags);
    } else if (strcmp(route, "v2") == 0) {
        /* As the runtime does: first for itself, then for the rest. */
        lookup_v2 *get = dlsym(library, "cuGetProcAddress_v2");
        get("cuGetProcAddress", (void **)&get, 12000, 0, NULL);
        get(name, &function, 12000, flags, NULL);
    } else {
        char exported[64];
        snprintf(exported, sizeof exported, "%s%s", name, suffix);
        function = dlsym(library, exported);
    }
    return function;
}

#ifdef LINKED
#define CALL(name, suffix) (name)
#else
#define CALL(name, suffix) ((__typeof__(name) *)look_up(#name, suffix, 0))
#endif

int main(int count, char **arguments)
{
    route = count > 1 ? arguments[1] : "dlsym";
    CUcontext context;
    if (CALL(cuInit, "")(0) || CALL(cuDevicePrimaryCtxRetain, "")(&context, 0) ||
        CALL(cuCtxSetCurrent, "")(context))
        return 1;

    CUdeviceptr address;
    void *pointer;
    size_t pitch;
    for (int round = 0; round < 2; round++) {
        printf("%d", CALL(cuMemAlloc, "_v2")(&address, 4096));
        printf("%d", CALL(cuMemFree, "_v2")(address));
        printf("%d", CALL(cuMemAllocPitch, "_v2")(&address, &pitch, 1000, 100, 4));
        printf("%d", CALL(cuMemFree, "_v2")(address));
        printf("%d", CALL(cuMemAllocManaged, "")(&address, 4096, CU_MEM_ATTACH_GLOBAL));
        printf("%d", CALL(cuMemFree, "_v2")(address));
        printf("%d", CALL(cuMemAllocHost, "_v2")(&pointer, 4096));
        printf("%d", CALL(cuMemFreeHost, "")(pointer));
        printf("%d", CALL(cuMemHostAlloc, "")(&pointer, 4096, CU_MEMHOSTALLOC_PORTABLE));
        printf("%d\n", CALL(cuMemFreeHost, "")(pointer));
    }

    /* A variant that was missed would free this idle block. */
    __typeof__(cuMemFreeAsync) *free_async =
        look_up("cuMemFreeAsync", "_ptsz", CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    printf("%d", CALL(cuMemAlloc, "_v2")(&address, 4096));
    printf("%d", CALL(cuMemFree, "_v2")(address));
    printf("%d\n", free_async(address, NULL));

    /* The 32-bit function of the same name must not get the 64-bit hook. */
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    __typeof__(get_address_v1) *get = dlsym(library, "cuGetProcAddress");
    get("cuMemAlloc", &pointer, 2000, 0);
    printf("%d\n", pointer != NULL && pointer != dlsym(library, "cuMemAlloc_v2"));
    return 0;
}
