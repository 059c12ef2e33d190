/* glibc's own dlsym, past every hook. */
#pragma once

#include <dlfcn.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

static inline void *unhooked_dlsym(void *library, const char *name)
{
    void *home = dlopen("libdl.so.2", RTLD_LAZY);
    void *(*lookup)(void *, const char *) =
        (void *(*)(void *, const char *))dlvsym(home, "dlsym", FIRST_GLIBC);
    return lookup(library, name);
}

/* The driver's own function. */
static inline void *unhooked(const char *name)
{
    return unhooked_dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
}
