#include "hook/route.h"

#include "driver/library.h"
#include "hook/dlsym.h"
#include "hook/hook.h"
#include "hook/lifetime.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>

#define TYPED(name) void address_of_##name(void) __asm__(#name);
#define RULED(name, rule) void address_of_##name(void) __asm__(#name);
HOOKS(TYPED, RULED)
#undef TYPED
#undef RULED

static const struct {
    const char *name;
    void *function;
} hooks[HOOK_COUNT] = {
#define TYPED(name) {#name, address_of_##name},
#define RULED(name, rule) {#name, address_of_##name},
    HOOKS(TYPED, RULED)
#undef TYPED
#undef RULED
};

atomic_bool hook_has_started;
void *_Atomic hook_real_functions[HOOK_COUNT];

/* Threads that race here store the same values. */
static bool find_real_functions(void)
{
    static atomic_bool found;
    if (found)
        return true;
    void *library = driver_open(dlsym_next);
    if (!library)
        return false;
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        hook_real_functions[hook] = dlsym_next(library, hooks[hook].name);
    dlerror();
    found = true;
    return true;
}

bool hook_start(void)
{
    if (!find_real_functions())
        return false;
    lifetime_start();
    hook_has_started = true;
    return true;
}

/* Compares by hand: a sanitizer or a malloc preload calls dlsym to find strcmp itself. */
BEFORE_SANITIZERS bool route_is_hooked(const char *name)
{
    if (name[0] != 'c' || name[1] != 'u')
        return false;
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        for (int i = 0; name[i] == hooks[hook].name[i]; i++)
            if (name[i] == '\0')
                return true;
    return false;
}

bool route_is_hook(const void *function)
{
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        if (function == hooks[hook].function)
            return true;
    return false;
}

void *route_to_hook(void *function)
{
    if (!function || !find_real_functions())
        return function;
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        if (function == hook_real_functions[hook])
            return hooks[hook].function;
    return function;
}
