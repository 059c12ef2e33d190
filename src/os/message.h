/* Output from inside the user's program: it bypasses the program's stdio buffers, raises no signal
 * and leaves errno as it was. */
#pragma once

#include <stddef.h>

/* One line on stderr, behind "cupool: ". Control characters in it are shown as '?'. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns 0, or the errno value that stopped the write. */
int write_all(int descriptor, const char *text, size_t length);
