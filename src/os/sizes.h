/* Sizes for people to read. They are built from integers, because the program's locale may have a
 * decimal comma. */
#pragma once

#include <stdint.h>

struct bytes_text {
    char text[32];
};

/* As in "512 B" or "1.5 GiB". */
struct bytes_text bytes_text(uint64_t bytes);
