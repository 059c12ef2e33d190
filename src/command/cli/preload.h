/* Sets the environment so that a program started from here has libcupool.so. */
#pragma once

#include "cupool/status.h"

/* Appends libcupool.so to LD_PRELOAD, unless it is listed there already. */
cupool_status preload_add(void);
