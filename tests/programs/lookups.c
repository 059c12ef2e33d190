/* Prints what dlsym finds before the driver is loaded, once it is loaded locally, and once it is
 * global. The argument is the path of lookups_plugin.c. */
#include <dlfcn.h>
#include <stdio.h>

static void show(const char *scope, void *library, const char *name)
{
    dlerror();
    void *found = dlsym(library, name);
    printf("%s in %s: found %d, error %d\n", name, scope, found != NULL, dlerror() != NULL);
}

static void show_all(const char *stage, void *driver)
{
    /* Hooked; not hooked; hooked and missing from the simulated driver; not CUDA's; no one's. */
    const char *const names[] = {"cuMemAlloc_v2", "cuDriverGetVersion", "cuMulticastBindMem",
                                 "cuserid", "cuNothing"};
    puts(stage);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        show("default", RTLD_DEFAULT, names[i]);
        show("next", RTLD_NEXT, names[i]);
        show("program", dlopen(NULL, RTLD_LAZY), names[i]);
        show("libc", dlopen("libc.so.6", RTLD_LAZY), names[i]);
        if (driver)
            show("driver", driver, names[i]);
    }
}

int main(int count, char **arguments)
{
    show_all("no driver", NULL);
    void *plugin = dlopen(arguments[count - 1], RTLD_LAZY | RTLD_LOCAL);
    void (*show_from_plugin)(void) = plugin ? dlsym(plugin, "show_from_plugin") : NULL;
    if (!show_from_plugin)
        return 1;
    show_all("local driver", dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    show_from_plugin();
    show_all("global driver", dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL));
    show_from_plugin();
    return 0;
}
