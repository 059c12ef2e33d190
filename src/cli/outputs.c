#include "cli/outputs.h"

#include "trace/format.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool outputs_are_same(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool holds_a_trace(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char start[TRACE_MAGIC_SIZE];
    bool found =
        fread(start, sizeof start, 1, file) == 1 && memcmp(start, TRACE_MAGIC, sizeof start) == 0;
    fclose(file);
    return found;
}

cupool_status outputs_check(const char *output, char *const *inputs)
{
    for (; *inputs; inputs++)
        if (outputs_are_same(output, *inputs))
            return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                               "writing %s would overwrite the input %s", output, *inputs);
    /* In `--html *.trace`, the first one is taken for the output. */
    if (holds_a_trace(output))
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "writing %s would overwrite a trace",
                           output);
    return CUPOOL_OK;
}
