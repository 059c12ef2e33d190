#include "command/analysis/source_file.h"

#include "command/analysis/storage.h"
#include "command/reader/no_memory.h"
#include "os/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZE_LIMIT (8 * MIB)

static bool has_source_extension(const char *path)
{
    static const char *const extensions[] = {
        "c",   "c++", "cc",  "cpp", "cppm", "cu",  "cuf", "cuh", "cxx", "f",   "f03",
        "f08", "f90", "f95", "go",  "h",    "h++", "hh",  "hpp", "hxx", "inc", "inl",
        "ipp", "jl",  "pxd", "pxi", "py",   "pyx", "rs",  "tcc", "tpp", "zig"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < sizeof extensions / sizeof *extensions; i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

static bool is_python_script(int descriptor)
{
    char start[256] = "";
    if (pread(descriptor, start, sizeof start - 1, 0) < 0)
        return false;
    start[strcspn(start, "\n")] = '\0';
    return strncmp(start, "#!", 2) == 0 && strstr(start, "python");
}

static const char *read_all(struct source_file *file, int descriptor, size_t size)
{
    file->text = storage_zeroed(size + 1, 1);
    while (file->size < size) {
        ssize_t count = read(descriptor, file->text + file->size, size - file->size);
        if (count < 0)
            return strerror(errno);
        if (count == 0)
            break;
        file->size += (size_t)count;
    }
    return memchr(file->text, '\0', file->size) ? "It is not text" : NULL;
}

const char *source_file_read(struct source_file *file, const char *path)
{
    *file = (struct source_file){0};
    /* The name that counts is the file's own, not a link's. Even opening a device can have an
     * effect, so the type is checked before that. */
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) != 0) {
        if (errno == ENOMEM)
            no_memory_exit();
        return strerror(errno);
    }
    if (!S_ISREG(status.st_mode))
        return "It is not a regular file";
    /* The kernel's files, of which some block or change when they are read, have no size. */
    if (status.st_size == 0)
        return "It is empty";
    if ((size_t)status.st_size > SIZE_LIMIT)
        return "It is larger than 8 MiB";

    int descriptor = open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
    if (descriptor < 0)
        return strerror(errno);
    file->written = nanoseconds_of(status.st_mtim);
    const char *problem = has_source_extension(real) || is_python_script(descriptor)
                              ? read_all(file, descriptor, (size_t)status.st_size)
                              : "Its name is not that of a source file";
    close(descriptor);
    return problem;
}
