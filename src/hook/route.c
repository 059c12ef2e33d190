#include "hook/route.h"

#include "heap/heap.h"
#include "hook/hook.h"
#include "os/debug.h"

#include <string.h>

#define TYPED(name) void address_of_##name(void) __asm__(#name);
#define RULED(name, rule) void address_of_##name(void) __asm__(#name);
HOOKS(TYPED, RULED)
#undef TYPED
#undef RULED

static void *const hooks[HOOK_COUNT] = {
#define TYPED(name) address_of_##name,
#define RULED(name, rule) address_of_##name,
    HOOKS(TYPED, RULED)
#undef TYPED
#undef RULED
};

/* Compares by hand: a sanitizer or a malloc preload calls dlsym to find strcmp itself. */
BEFORE_SANITIZERS bool route_is_hooked(const char *name)
{
    if (name[0] != 'c' || name[1] != 'u')
        return false;
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        for (int i = 0; name[i] == hook_names[hook][i]; i++)
            if (name[i] == '\0')
                return true;
    return false;
}

bool route_is_hook(const void *function)
{
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        if (function == hooks[hook])
            return true;
    return false;
}

void *route_to_hook(void *function)
{
    if (!function || !hook_find_real_functions())
        return function;
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        if (function == hook_real_functions[hook])
            return hooks[hook];
    return function;
}

static CUresult reroute(CUresult result, const char *name, void **function)
{
    if (result != CUDA_SUCCESS || !function || !*function)
        return result;
    if (RULE(looked_up_functions_are_hooks))
        *function = route_to_hook(*function);

    /* Every version of these two is hooked. If one isn't the function that dlsym gives, a tool is
     * handing out wrappers, and cupool would see some of a program's calls but not others. */
    bool must_match = strcmp(name, "cuGetProcAddress") == 0 || strcmp(name, "cuMemFreeHost") == 0;
    if (must_match && !route_is_hook(*function))
        heap_stop_pooling();
    return result;
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
     (name, function, version, flags))
{
    return reroute(real(name, function, version, flags), name, function);
}

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, cuuint64_t flags, void *status),
     (name, function, version, flags, status))
{
    return reroute(real(name, function, version, flags, status), name, function);
}
