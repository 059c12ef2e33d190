#include "kernel/cache.h"

#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *cache_default_folder(void)
{
    /* The XDG specification says to ignore a relative path. */
    const char *base = secure_getenv("XDG_CACHE_HOME");
    if (base && *base == '/')
        return format_text("%s/cupool/kernels", base);
    const char *home = secure_getenv("HOME");
    return home && *home ? format_text("%s/.cache/cupool/kernels", home) : NULL;
}

static char *entry_path(const char *folder, digest key, const char *suffix)
{
    return format_text("%s/%016llx%016llx.v1%s", folder, (unsigned long long)(key >> 64),
                       (unsigned long long)key, suffix);
}

static bool unpack(struct bytes entry, digest key, struct compiled *compiled)
{
    digest sum = key;
    if (entry.size <= sizeof sum)
        return false;
    const char *log = entry.data + sizeof sum;
    size_t size = entry.size - sizeof sum;
    size_t log_size = strlen(log) + 1;
    digest_add(&sum, log, size);
    if (memcmp(entry.data, &sum, sizeof sum) != 0 || log_size >= size ||
        bytes_copy(&compiled->image, log + log_size, size - log_size) != CUPOOL_OK)
        return false;
    compiled->log = strdup(log);
    return true;
}

bool cache_find(const char *folder, digest key, struct compiled *compiled)
{
    char *path = entry_path(folder, key, "");
    struct bytes entry = {0};
    compiled->cached = path && bytes_read(&entry, path) == NULL && unpack(entry, key, compiled);
    free(entry.data);
    free(path);
    return compiled->cached;
}

/* Errors are ignored here, since creating the file then reports them. */
static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static int write_entry(int file, digest key, const struct compiled *compiled)
{
    size_t log_size = strlen(compiled->log) + 1;
    digest sum = key;
    digest_add(&sum, compiled->log, log_size);
    digest_add(&sum, compiled->image.data, compiled->image.size);
    int error = write_all(file, (const char *)&sum, sizeof sum);
    error = error ? error : write_all(file, compiled->log, log_size);
    return error ? error : write_all(file, compiled->image.data, compiled->image.size);
}

static int publish(char *temporary, const char *path, digest key, const struct compiled *compiled)
{
    make_parents(temporary);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = write_entry(file, key, compiled);
    if (close(file) != 0 || (!error && rename(temporary, path) != 0))
        error = errno;
    if (error)
        unlink(temporary);
    return error;
}

int cache_store(const char *folder, digest key, const struct compiled *compiled)
{
    char *path = entry_path(folder, key, "");
    char *temporary = entry_path(folder, key, ".XXXXXX");
    int error = path && temporary ? publish(temporary, path, key, compiled) : ENOMEM;
    free(path);
    free(temporary);
    return error;
}
