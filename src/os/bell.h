/* Wakes one thread, from a signal handler too. Unlike sem_timedwait, the wait doesn't follow
 * changes of the wall clock. Rings that come before a wait count as one. */
#pragma once

#include "os/units.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void bell_ring(atomic_uint *bell)
{
    int programs_errno = errno;
    *bell = 1;
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 1);
    errno = programs_errno;
}

/* Waits up to `longest` nanoseconds, and returns whether the bell has rung. It may return false
 * early. */
static inline bool bell_wait(atomic_uint *bell, uint64_t longest)
{
    struct timespec time = timespec_of(longest);
    syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, 0, &time);
    return atomic_exchange(bell, 0) != 0;
}
