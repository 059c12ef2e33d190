/* A library that links libcuda and is loaded locally, as a Python extension is. What it finds with
 * dlsym depends on who is asking. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void show_from_plugin(void);

static const char *home_of(void *function)
{
    Dl_info object;
    if (!function || !dladdr(function, &object))
        return "nowhere";
    return strstr(object.dli_fname, "libcuda.so") ? "the driver" : "elsewhere";
}

void show_from_plugin(void)
{
    int version;
    printf("linked call: %d\n", cuDriverGetVersion(&version));
    printf("own name, default: %d\n", dlsym(RTLD_DEFAULT, "show_from_plugin") != NULL);
    printf("own name, next: %d\n", dlsym(RTLD_NEXT, "show_from_plugin") != NULL);
    printf("hooked name, default: %d\n", dlsym(RTLD_DEFAULT, "cuMemFree_v2") != NULL);
    /* UCX patches the code that it finds this way. */
    printf("hooked name, next: %s\n", home_of(dlsym(RTLD_NEXT, "cuMemFree_v2")));
}
