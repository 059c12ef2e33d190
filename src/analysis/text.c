#include "analysis/text.h"

#include "analysis/storage.h"
#include "os/sizes.h"
#include "os/units.h"
#include "stats/fields.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static struct figure figure_of(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure text_bytes(uint64_t bytes)
{
    return figure_of("%s", bytes_text(bytes).text);
}

struct figure text_count(uint64_t count)
{
    if (count < 1000)
        return figure_of("%" PRIu64, count);
    return figure_of("%s,%03" PRIu64, text_count(count / 1000).text, count % 1000);
}

struct figure text_time(uint64_t nanoseconds)
{
    if (nanoseconds < SECOND)
        return figure_of("%.1f ms", (double)nanoseconds / MILLISECOND);
    return figure_of("%.2f s", (double)nanoseconds / SECOND);
}

struct figure text_date(uint64_t nanoseconds)
{
    struct figure figure = {""};
    struct tm parts;
    tzset();
    if (localtime_r(&(time_t){(time_t)(nanoseconds / SECOND)}, &parts))
        strftime(figure.text, sizeof figure.text, "%F %T %Z", &parts);
    return figure;
}

struct figure text_share(uint64_t part, uint64_t whole)
{
    return figure_of("%s", whole > 0 ? field_text(share_of(part, whole), UNIT_SHARE).text : "-");
}

struct figure text_plural(uint64_t count, const char *noun)
{
    return figure_of("%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
}

static bool is_printable(unsigned code)
{
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= 0xa0 && code <= 0x10ffff && !reorders_text && !is_surrogate;
}

/* 0 if what is there must be escaped. */
static size_t character_length(const unsigned char *bytes, size_t available)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t length = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    if (length < 2 || length > smaller(4, available))
        return 0;
    unsigned code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    size_t shortest = 2U + (code >= 0x800) + (code >= 0x10000);
    return length == shortest && is_printable(code) ? length : 0;
}

char *text_printable(const char *bytes, size_t length)
{
    char *text = storage_zeroed(length + 1, strlen("\\xNN"));
    char *end = text;
    for (size_t done = 0; done < length;) {
        size_t size = character_length((const unsigned char *)bytes + done, length - done);
        if (size > 0)
            end = mempcpy(end, bytes + done, size);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)bytes[done]);
        done += larger(size, 1);
    }
    return text;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (unsigned char)*text >> 6 != 2;
    return width;
}
