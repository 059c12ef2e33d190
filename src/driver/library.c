#include "driver/library.h"

#include "driver/entries.h"

#include <dlfcn.h>

struct driver_entries driver_entries;

void driver_bind(symbol_lookup *lookup, void *library)
{
#define RESOLVE(name, ...) \
    driver_entries.to_##name = (CUresult (*)(__VA_ARGS__))lookup(library, #name);
    DRIVER_ENTRIES(RESOLVE)
#undef RESOLVE
}

void *driver_open(symbol_lookup *lookup)
{
    static void *_Atomic opened;
    void *library = opened;
    if (library)
        return library;

    /* RTLD_NOLOAD finds a library that was loaded RTLD_LOCAL, which RTLD_NEXT doesn't. The handle
     * is never closed, so the entries outlive the program's own dlclose. */
    library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        driver_bind(lookup, library);
        opened = library;
    }
    dlerror();
    return library;
}

bool driver_has_ids(void)
{
    return HAS(cuCtxGetId) && HAS(cuStreamGetId);
}

const char *driver_error_name(CUresult error)
{
    const char *name = NULL;
    if (HAS(cuGetErrorName))
        REAL(cuGetErrorName)(error, &name);
    return name ? name : "a CUDA error";
}
