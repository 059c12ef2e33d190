/* A preload that puts the folder FAKE_CGROUP in place of /sys/fs/cgroup. The process is in the
 * groups that its file "self" lists, or else at the root. */
#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE *fopen(const char *path, const char *mode)
{
    static const char mount[] = "/sys/fs/cgroup";
    static char root_group[] = "0::/\n";
    FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    bool is_membership = strcmp(path, "/proc/self/cgroup") == 0;
    if (!is_membership && strncmp(path, mount, strlen(mount)) != 0)
        return next(path, mode);

    char fake[PATH_MAX];
    snprintf(fake, sizeof fake, "%s%s", getenv("FAKE_CGROUP"),
             is_membership ? "/self" : path + strlen(mount));
    FILE *file = next(fake, mode);
    return file || !is_membership ? file : fmemopen(root_group, strlen(root_group), "r");
}
