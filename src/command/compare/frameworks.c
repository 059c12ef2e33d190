#include "command/compare/frameworks.h"

#include "os/cell.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of several, the first one counts. TensorFlow is often loaded only to read data or write logs. */
static const struct {
    const char *name, *file;
} frameworks[] = {
    {"JAX", "/xla_cuda_plugin.so"},
    {"PyTorch", "/libc10_cuda.so"},
    {"CuPy", "/cupy/cuda/memory."},
    {"TensorFlow", "/libtensorflow_framework.so"},
};

#define FRAMEWORK_COUNT (sizeof frameworks / sizeof *frameworks)

static const char *find_in_process(long pid)
{
    FILE *maps = fopen(cell_of("/proc/%ld/maps", pid).text, "re");
    if (!maps)
        return NULL;
    size_t found = FRAMEWORK_COUNT;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;)
        for (size_t i = 0; i < found; i++)
            if (strstr(line, frameworks[i].file))
                found = i;
    free(line);
    fclose(maps);
    return found < FRAMEWORK_COUNT ? frameworks[found].name : NULL;
}

const char *framework_find(const char *folder)
{
    const char *name = NULL;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && !name && (entry = readdir(listing));) {
        const char *dash = strrchr(entry->d_name, '-');
        char *rest = NULL;
        long pid = dash ? strtol(dash + 1, &rest, 10) : 0;
        if (pid > 0 && strcmp(rest, ".json") == 0)
            name = find_in_process(pid);
    }
    if (listing)
        closedir(listing);
    return name;
}
