/* The name of a process's own file, from the pattern in an option. */
#pragma once

#include "os/process.h"

#include <stdbool.h>

/* Fills in the % fields, and keeps ranks apart if none does. The caller frees the path, which is
 * NULL if the host is out of memory. */
char *path_for(const char *pattern, const struct process *process, bool add_pid);
