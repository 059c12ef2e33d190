#include "os/proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATE_FIELD = 3, THREADS_FIELD = 20, START_FIELD = 22 };

static struct proc_stat read_file(const char *path)
{
    struct proc_stat result = {0};
    char text[1024] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return result;
    ssize_t length = read(descriptor, text, sizeof text - 1);
    close(descriptor);

    /* The state follows the name, which may have any character. */
    const char *field = length > 0 ? strrchr(text, ')') : NULL;
    for (int number = STATE_FIELD; field && (field = strchr(field + 1, ' ')); number++) {
        if (number == STATE_FIELD)
            result.main_has_ended = field[1] == 'Z';
        else if (number == THREADS_FIELD)
            result.threads = strtoull(field, NULL, 10);
        else if (number == START_FIELD)
            result.start_ticks = strtoull(field, NULL, 10);
    }
    return result;
}

struct proc_stat proc_stat_read(void)
{
    return read_file("/proc/self/stat");
}

struct proc_stat proc_stat_read_of(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_file(path);
}
