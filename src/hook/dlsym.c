#include "hook/dlsym.h"

#include "hook/cupy.h"
#include "hook/jax.h"
#include "hook/next_dlsym.h"
#include "hook/pytorch.h"
#include "hook/route.h"
#include "os/debug.h"

#include <dlfcn.h>
#include <stddef.h>

/* What follows the prefix, or NULL. It compares by hand, as route_is_hooked() does. */
BEFORE_SANITIZERS static const char *after(const char *prefix, const char *name)
{
    for (; *prefix; prefix++, name++)
        if (*prefix != *name)
            return NULL;
    return name;
}

BEFORE_SANITIZERS static bool is_named(const char *known, const char *name)
{
    const char *rest = after(known, name);
    return rest && *rest == '\0';
}

BEFORE_SANITIZERS static bool is_hooked(const char *name)
{
    return route_is_hooked(name) || is_named(PYTORCH_USAGE, name) ||
           is_named(PYTORCH_OUT_OF_MEMORY, name);
}

static bool is_hook(const void *function)
{
    return route_is_hook(function) || pytorch_is_hook(function);
}

BEFORE_SANITIZERS static void *answer_probe(void *library, const char *name)
{
    (void)library;
    return (void *)name;
}

/* Looks in the global scope, past cupool. The volatile keeps this from being a tail call, after
 * which RTLD_NEXT would mean someone else's. */
static void *look_past_cupool(void *library, const char *name)
{
    (void)library;
    void *volatile function = dlsym_of_glibc()(RTLD_NEXT, name);
    return function;
}

/* Whether the caller's own dependencies define the name. They need not be in the global scope. */
static bool caller_can_see(const void *caller, const char *name)
{
    Dl_info object;
    void *library =
        dladdr(caller, &object) ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return false;
    void *function = dlsym_of_glibc()(library, name);
    dlclose(library);
    return function && !is_hook(function);
}

static void *look_in_library(void *library, const char *name)
{
    void *function = dlsym_next()(library, name);
    /* The main program's handle stands for the global scope, in which cupool comes first. */
    if (is_hook(function))
        return look_past_cupool(library, name) ? function : NULL;
    return route_to_hook(function);
}

/* A program that opens libcupool-api.so by name has to get the preload's pools too. */
static void *prefer_own(void *library, const char *name)
{
    Dl_info self;
    void *preload =
        dladdr(dlsym_probe, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *own = preload ? dlsym_of_glibc()(preload, name) : NULL;
    void *function = dlsym_next()(library, name);
    return function && own ? own : function;
}

static void *look_for_cupy(void *library, const char *name)
{
    return cupy_route_start(dlsym_next()(library, name));
}

BEFORE_SANITIZERS void *dlsym_choose(void *library, const char *name, const void *caller)
{
    if (name == dlsym_probe)
        return answer_probe;
    symbol_lookup *next = dlsym_next();
    bool by_handle = library != RTLD_DEFAULT && library != RTLD_NEXT;
    if (by_handle && is_named(CUPY_START, name))
        return look_for_cupy;
    if (is_named(JAX_FIRST_USE, name))
        jax_note_lookup(caller);
    if (!is_hooked(name) && !RULE(dlsym_passes_other_names_on))
        return look_in_library;
    if (!is_hooked(name))
        return by_handle && after("cupool_", name) ? prefer_own : next;
    if (by_handle)
        return look_in_library;

    /* These two find the export by themselves, or the real function for a caller that comes after
     * cupool. But they must not find an export where there would have been nothing. */
    bool only_cupool = is_hook(dlsym_of_glibc()(RTLD_DEFAULT, name)) &&
                       !look_past_cupool(library, name) && !caller_can_see(caller, name);
    return only_cupool && RULE(dlsym_finds_no_needless_hook) ? look_past_cupool : next;
}
