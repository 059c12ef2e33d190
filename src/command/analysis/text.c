#include "command/analysis/text.h"

#include "command/analysis/storage.h"
#include "os/quote.h"
#include "os/units.h"
#include "stats/fields.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct cell text_count(uint64_t count)
{
    if (count < 1000)
        return cell_of("%" PRIu64, count);
    return cell_of("%s,%03" PRIu64, text_count(count / 1000).text, count % 1000);
}

struct cell text_time(uint64_t nanoseconds)
{
    if (nanoseconds < SECOND)
        return cell_of("%.1f ms", (double)nanoseconds / MILLISECOND);
    return cell_of("%.2f s", (double)nanoseconds / SECOND);
}

struct cell text_date(uint64_t nanoseconds)
{
    struct cell figure = {""};
    struct tm parts;
    tzset();
    if (localtime_r(&(time_t){(time_t)(nanoseconds / SECOND)}, &parts))
        strftime(figure.text, sizeof figure.text, "%F %T %Z", &parts);
    return figure;
}

struct cell text_share(uint64_t part, uint64_t whole)
{
    return whole > 0 ? field_text(share_of(part, whole), UNIT_SHARE) : cell_of("-");
}

struct cell text_plural(uint64_t count, const char *noun)
{
    return cell_of("%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
}

/* 0 if what is there must be escaped. */
static size_t character_length(const char *bytes, size_t available)
{
    unsigned code;
    size_t length = quote_decode(bytes, available, &code);
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return reorders_text ? 0 : length;
}

char *text_printable(const char *bytes, size_t length)
{
    char *text = storage_zeroed(length + 1, strlen("\\xNN"));
    char *end = text;
    for (size_t done = 0; done < length;) {
        size_t size = character_length(bytes + done, length - done);
        if (size > 0)
            end = mempcpy(end, bytes + done, size);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)bytes[done]);
        done += larger(size, 1);
    }
    return text;
}
