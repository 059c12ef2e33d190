/* Figures and users' text, as they are shown. */
#pragma once

#include "os/cell.h"

#include <stddef.h>
#include <stdint.h>

struct cell text_count(uint64_t count);
struct cell text_time(uint64_t nanoseconds);

/* In local time, from a time since 1970. */
struct cell text_date(uint64_t nanoseconds);

/* Rounded down, so that 100% means all. */
struct cell text_share(uint64_t part, uint64_t whole);

/* As "1 block" or "2 blocks". */
struct cell text_plural(uint64_t count, const char *noun);

/* UTF-8 in which a control character or a broken byte reads \xNN. The caller frees it. */
char *text_printable(const char *bytes, size_t length);
