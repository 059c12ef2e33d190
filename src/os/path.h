/* The name of a process's own file, from the pattern in an option. */
#pragma once

#include "os/process.h"

#include <stdbool.h>

/* Expands the % fields of the pattern, and adds the rank if no field tells ranks apart. `add_pid`
 * adds the pid too. The caller frees the path, which is NULL if the host is out of memory. */
char *path_for(const char *pattern, const struct process *process, bool add_pid);
