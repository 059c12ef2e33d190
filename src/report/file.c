#include "report/file.h"

#include "os/claim.h"
#include "os/message.h"
#include "os/same_file.h"
#include "os/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* A result besides 0 and the errno values: no new file can take that name. */
enum { NO_STAND_IN = -1 };

enum { MOST_LINKS = 40 };

struct version {
    const char *text;
    size_t length;
};

static void drop(struct file_claim *claim)
{
    if (claim->mapping)
        munmap(claim->mapping, 1);
    *claim = (struct file_claim){0};
}

/* The mapping keeps the open file, and so its lock, once the descriptor is closed. */
static void keep(int descriptor, struct file_claim *claim)
{
    drop(claim);
    fstat(descriptor, &claim->file);
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED)
        return;
    madvise(mapping, 1, MADV_DONTFORK);
    claim->mapping = mapping;
}

static int fill(int descriptor, struct version version)
{
    int error = write_all(descriptor, version.text, version.length);
    if (error != 0)
        return error;
    if (ftruncate(descriptor, (off_t)version.length) != 0)
        return errno;
    /* The kernel's own stamp can be a tick behind, and so from before a short run began. */
    struct timespec now = timespec_of(read_clock(CLOCK_REALTIME));
    futimens(descriptor, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, now});
    return 0;
}

/* A network file system may report a failed write only now. */
static int close_after(int descriptor, int error)
{
    return close(descriptor) == 0 || error != 0 ? error : errno;
}

static size_t folder_length(const char *path)
{
    return (size_t)(basename(path) - path);
}

/* The name at the end of any symbolic links, which need not exist. Fails for a descriptor's link,
 * such as /dev/fd/3, which would go on meaning the old file. */
static bool find_real_name(const char *path, char name[PATH_MAX])
{
    if (snprintf(name, PATH_MAX, "%s", path) >= PATH_MAX)
        return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        if (strncmp(name, "/dev/fd/", 8) == 0 || strncmp(name, "/proc/", 6) == 0)
            return false;
        char target[PATH_MAX] = "";
        ssize_t length = readlink(name, target, sizeof target - 1);
        if (length < 0)
            return true;
        size_t start = target[0] == '/' ? 0 : folder_length(name);
        if (start + (size_t)length >= PATH_MAX)
            return false;
        memcpy(name + start, target, (size_t)length + 1);
    }
    return false;
}

static bool make_alike(int descriptor, const struct stat *old)
{
    return fchown(descriptor, old->st_uid, old->st_gid) == 0 &&
           fchmod(descriptor, old->st_mode & ALLPERMS) == 0;
}

/* Puts a new file in the place of `old`, or, if that is NULL, where there still is none. */
static int stand_in(const char *path, const struct stat *old, struct version version,
                    struct file_claim *claim)
{
    char name[PATH_MAX];
    if ((old && old->st_nlink > 1) || !find_real_name(path, name))
        return NO_STAND_IN;
    /* Processes on several hosts may have one id. */
    char draft[PATH_MAX + 64];
    snprintf(draft, sizeof draft, "%.*s.cupool-%d-%" PRIx64, (int)folder_length(name), name,
             getpid(), read_clock(CLOCK_REALTIME));
    int descriptor = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (descriptor < 0)
        return NO_STAND_IN;

    struct file_claim next = {0};
    flock(descriptor, LOCK_EX | LOCK_NB);
    keep(descriptor, &next);
    int error = old && !make_alike(descriptor, old) ? NO_STAND_IN : fill(descriptor, version);
    error = close_after(descriptor, error);
    if (error == 0 && (old ? rename(draft, name) : link(draft, name)) != 0)
        error = NO_STAND_IN;
    if (error != 0 || !old)
        unlink(draft);

    drop(error == 0 ? claim : &next);
    if (error == 0)
        *claim = next;
    return error;
}

static int replace_open(int descriptor, const char *path, struct version version, uint64_t started,
                        struct file_claim *claim)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return errno;
    if (!file_is_same(&file, &claim->file)) {
        if (claim_file(descriptor, path, started, &file) != CLAIM_GRANTED)
            return EEXIST;
        keep(descriptor, claim);
    }
    int error = stand_in(path, &file, version, claim);
    return error == NO_STAND_IN ? fill(descriptor, version) : error;
}

int file_replace(const char *path, const char *text, size_t length, uint64_t started,
                 struct file_claim *claim)
{
    struct version version = {text, length};
    /* To create it by opening would show a reader an empty file. */
    int error = access(path, F_OK) == 0 ? NO_STAND_IN : stand_in(path, NULL, version, claim);
    if (error != NO_STAND_IN)
        return error;

    /* Only a file that is open for reading can be mapped. */
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == EACCES)
        descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    return close_after(descriptor, replace_open(descriptor, path, version, started, claim));
}
