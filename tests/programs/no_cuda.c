/* A process that inherits the preload and never reaches CUDA. It prints what it can see of it. */
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>

static size_t entries(const char *pattern)
{
    glob_t paths = {0};
    glob(pattern, 0, NULL, &paths);
    size_t count = paths.gl_pathc;
    globfree(&paths);
    return count;
}

int main(void)
{
    printf("pending dlerror: %d\n", dlerror() != NULL);
    printf("found the driver's names: %d\n", dlsym(RTLD_DEFAULT, "cuInit") != NULL);
    printf("libcuda loaded: %d\n", dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);
    printf("threads: %zu\n", entries("/proc/self/task/*"));
    printf("open files: %zu\n", entries("/proc/self/fd/*"));
    return 0;
}
