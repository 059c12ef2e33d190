/* What the kernel says of a process in /proc/PID/stat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct proc_stat {
    bool main_has_ended; /* its thread stays as a zombie, and is counted */
    uint64_t threads;
    uint64_t start_ticks; /* since boot */
};

/* For this process, or for another. Zeros if it can't be read. */
struct proc_stat proc_stat_read(void);
struct proc_stat proc_stat_read_of(int pid);
