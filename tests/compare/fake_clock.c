/* A preload for the cupool command. Its monotonic clock reads the nanoseconds in the file that
 * TEST_CLOCK names, so a run takes exactly as long as pretend.py says. */
#include "os/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const char *path = getenv("TEST_CLOCK");
    FILE *file = path && clock == CLOCK_MONOTONIC ? fopen(path, "re") : NULL;
    if (!file)
        return (int)syscall(SYS_clock_gettime, clock, time);
    char text[32];
    *time = timespec_of(fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0);
    fclose(file);
    return 0;
}
