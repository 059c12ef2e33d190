#include "command/cli/replacement.h"

#include "command/analysis/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char temporary[PATH_MAX];
static volatile sig_atomic_t has_temporary;

static void remove_and_die(int number)
{
    if (has_temporary)
        unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

/* Returns the descriptor, or -1. */
static int create_temporary(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (signal(fatal[i], remove_and_die) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    has_temporary = descriptor >= 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

int replacement_begin(struct replacement *replacement, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        path = real;
    else if (errno != ENOENT)
        return errno;
    /* Hidden, and with no extension, so that *.trace doesn't match it. */
    int folder_length = (int)(basename(path) - path);
    if (snprintf(temporary, PATH_MAX, "%.*s.cupool-XXXXXX", folder_length, path) >= PATH_MAX)
        return ENAMETOOLONG;

    replacement->path = storage_print("%s", path);
    replacement->descriptor = create_temporary();
    if (replacement->descriptor >= 0)
        return 0;
    int error = errno;
    free(replacement->path);
    return error;
}

static void take_attributes(int descriptor, const struct stat *model)
{
    mode_t mode = model->st_mode & ALLPERMS;
    /* What the model's group may do is not for another group. */
    if (fchown(descriptor, model->st_uid, model->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, model->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    /* Some file systems have no modes, and refuse this. */
    fchmod(descriptor, mode);
    futimens(descriptor, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, model->st_mtim});
}

int replacement_finish(struct replacement *replacement, const struct stat *model)
{
    take_attributes(replacement->descriptor, model);
    /* A network file system may tell of a full disk only now. */
    int error = fsync(replacement->descriptor) == 0 && rename(temporary, replacement->path) == 0
                    ? 0
                    : errno;
    has_temporary = error != 0;
    replacement_abandon(replacement);
    return error;
}

void replacement_abandon(struct replacement *replacement)
{
    close(replacement->descriptor);
    if (has_temporary)
        unlink(temporary);
    has_temporary = 0;
    free(replacement->path);
}
