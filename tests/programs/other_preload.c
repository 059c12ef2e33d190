/* Someone else's preload. It hooks dlsym, and finds the next one in FIND_DLSYM_IN; without that
 * macro, it hooks malloc. At exit it says whether its hook was used. */
#include "support/glibc_dlsym.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static atomic_bool used;

#ifdef FIND_DLSYM_IN
void *dlsym(void *library, const char *name)
{
    void *(*next)(void *, const char *) = dlvsym(FIND_DLSYM_IN, "dlsym", FIRST_GLIBC);
    if (strncmp(name, "cuGetProc", 9) == 0)
        used = true;
    return next(library, name);
}
#else
void *malloc(size_t size);
void *malloc(size_t size)
{
    static void *(*_Atomic next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    used = true;
    return next(size);
}
#endif

__attribute__((destructor)) static void tell(void)
{
    printf("the other preload was used: %d\n", used);
}
