/* Short texts that are returned by value, for tables and messages. */
#pragma once

#include <stdint.h>

struct cell {
    char text[48];
};

struct cell cell_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As in "512 B" or "1.5 GiB". It is built from integers, because the program's locale may have a
 * decimal comma. */
struct cell bytes_text(uint64_t bytes);
