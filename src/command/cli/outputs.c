#include "command/cli/outputs.h"

#include "trace/format.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

cupool_status outputs_check(const char *flag, const char *path, const char *mark)
{
    if (path && strcmp(path, "-") == 0)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "%s needs a file and not -, since the text goes to stdout", flag);
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return CUPOOL_OK;

    FILE *file = fopen(path, "re");
    if (!file)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't see what %s would overwrite in %s: %s", flag,
                           path, strerror(errno));
    char start[512] = "";
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    bool is_trace = memcmp(start, TRACE_MAGIC, TRACE_MAGIC_SIZE) == 0;
    if (!is_trace && mark && memmem(start, length, mark, strlen(mark)))
        return CUPOOL_OK;
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s %s would overwrite %s; give another name",
                       flag, path, is_trace ? "a trace" : "a file that this option didn't write");
}
