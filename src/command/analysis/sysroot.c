#include "command/analysis/sysroot.h"

#include "command/analysis/storage.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 };

static void replace(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

/* openat2 can do this, but only from Linux 5.6. */
char *sysroot_resolve(const char *root, const char *path)
{
    char *done = storage_print("%s", root);
    char *rest = storage_print("%s", path);
    size_t root_length = strlen(root);
    for (unsigned links = 0; *rest;) {
        int length = (int)strcspn(rest, "/");
        char *step = storage_print("%s/%.*s", done, length, rest);
        const char *name = step + strlen(done) + 1;
        replace(&rest, storage_print("%s", rest + length + (rest[length] == '/')));

        char target[PATH_MAX] = "";
        if (strcmp(name, "..") == 0) {
            char *slash = strrchr(done + root_length, '/');
            if (slash)
                *slash = '\0';
        } else if (*name && strcmp(name, ".") != 0 &&
                   readlink(step, target, sizeof target - 1) < 0) {
            replace(&done, storage_print("%s", step));
        }
        free(step);
        if (target[0] == '/')
            done[root_length] = '\0';
        if (target[0])
            replace(&rest, storage_print("%s/%s", target, rest));
        if (target[0] && ++links > LINK_LIMIT) {
            replace(&done, NULL);
            errno = ELOOP;
            break;
        }
    }
    free(rest);
    return done;
}
