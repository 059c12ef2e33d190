/* Simulated calls that take card memory without giving the program a pointer. Modules know only
 * the kernels of parity/kernels.h and CUPOOL_CHECK's, by name. */
#include "parity/kernels.h"
#include "sim/sim.h"

struct holding {
    int device;
    size_t size;
};

static char fault_kernel;
static char deep_kernel;
static char scan_kernel;
uint64_t sim_first_damage = UINT64_MAX;

static CUresult hold(size_t size, struct holding **holding)
{
    ENTER(NEED_CONTEXT);
    TRY(card_take(sim_current()->device, size));
    *holding = malloc(sizeof **holding);
    **holding = (struct holding){sim_current()->device, size};
    return CUDA_SUCCESS;
}

static CUresult let_go(struct holding *holding)
{
    ENTER(NEED_INIT);
    card_give(holding->device, holding->size);
    free(holding);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    /* cupool never unloads its own. */
    if (strstr(image, "find_damage")) {
        *module = (CUmodule)&scan_kernel;
        return CUDA_SUCCESS;
    }
    return hold(strcmp(image, LARGE_MODULE) == 0 ? LARGE_MODULE_BYTES : 0,
                (struct holding **)module);
}

CUresult cuModuleUnload(CUmodule module)
{
    return let_go((struct holding *)module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REQUIRE(module);
    *function = (CUfunction)(strcmp(name, "find_damage") == 0 ? &scan_kernel
                             : strcmp(name, "fault") == 0     ? &fault_kernel
                                                              : &deep_kernel);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    REQUIRE(module == (CUmodule)&scan_kernel && !size && strcmp(name, "first_damage") == 0);
    *address = (uintptr_t)&sim_first_damage;
    return CUDA_SUCCESS;
}

/* It knows only that variable. */
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(from == (uintptr_t)&sim_first_damage && size == sizeof sim_first_damage && stream);
    *(uint64_t *)to = sim_first_damage;
    return CUDA_SUCCESS;
}

static void find_damage(void **parameters)
{
    const unsigned char *at = *(const unsigned char **)parameters[0];
    const unsigned char *end = *(const unsigned char **)parameters[1];
    unsigned byte = *(const unsigned *)parameters[2];
    if (!card_find((uintptr_t)at, (size_t)(end - at)))
        sim_die("a kernel read freed memory");
    if (*at == byte && memcmp(at, at + 1, (size_t)(end - at) - 1) == 0)
        return;
    while (*at == byte)
        at++;
    sim_first_damage = smaller(sim_first_damage, (uintptr_t)at);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra)
{
    (void)stream;
    ENTER(NEED_CONTEXT);
    if (function == (CUfunction)&scan_kernel) {
        find_damage(parameters);
        return CUDA_SUCCESS;
    }
    /* Every argument is checked, which proves that the hook forwards those on the stack. */
    REQUIRE(grid_x == 1 && grid_y == 2 && grid_z == 3 && block_x == 4 && block_y == 5 &&
            block_z == 6 && shared == 8 && parameters && !extra);
    CUcontext context = sim_current();
    if (function == (CUfunction)&fault_kernel) {
        context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return CUDA_SUCCESS;
    }
    TRY(card_take(context->device, GIB));
    context->overhead += GIB;
    return CUDA_SUCCESS;
}
