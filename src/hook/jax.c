#include "hook/jax.h"

#include "api/trace.h"
#include "trace/file.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool is_in_the_plugin(const void *address)
{
    Dl_info object;
    return dladdr(address, &object) &&
           strcmp(basename(object.dli_fname), "xla_cuda_plugin.so") == 0;
}

/* These allocators take each array from the driver. JAX ignores the case of their names. */
static bool pool_is_off(void)
{
    static const char *const allocators[] = {"platform", "address", "cuda_async"};
    const char *chosen = getenv("XLA_PYTHON_CLIENT_ALLOCATOR");
    for (size_t i = 0; chosen && i < sizeof allocators / sizeof *allocators; i++)
        if (strcasecmp(chosen, allocators[i]) == 0)
            return true;
    return false;
}

void jax_note_lookup(const void *caller)
{
    static atomic_bool noted;
    if (tracing && is_in_the_plugin(caller) && !pool_is_off() && !atomic_exchange(&noted, true))
        trace_unseen_pool("JAX");
}
