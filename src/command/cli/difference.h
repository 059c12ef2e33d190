/* Compares the outputs of the two runs, line by line. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>

/* Prints that they match, or where they first differ. It fails if a file can't be read whole. */
cupool_status difference_print(const char *without, const char *with, bool *same);
