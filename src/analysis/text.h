/* Figures and users' text, as they are shown. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct figure {
    char text[48];
};

struct figure text_bytes(uint64_t bytes);
struct figure text_count(uint64_t count);
struct figure text_time(uint64_t nanoseconds);

/* In local time, from a time since 1970. */
struct figure text_date(uint64_t nanoseconds);

/* Rounded down, so that 100% means all. */
struct figure text_share(uint64_t part, uint64_t whole);

/* As "1 block" or "2 blocks". */
struct figure text_plural(uint64_t count, const char *noun);

/* UTF-8 in which a control character or a broken byte reads \xNN. The caller frees it. */
char *text_printable(const char *bytes, size_t length);

/* Of printable text, in characters. */
size_t text_width(const char *text);
