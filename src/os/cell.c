#include "os/cell.h"

#include "os/units.h"

#include <stdarg.h>
#include <stdio.h>

struct cell cell_of(const char *format, ...)
{
    struct cell cell;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell.text, sizeof cell.text, format, arguments);
    va_end(arguments);
    return cell;
}

struct cell bytes_text(uint64_t bytes)
{
    static const char *const suffixes[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < KIB)
        return cell_of("%u B", (unsigned)bytes);
    double scaled = (double)bytes / KIB;
    size_t suffix = 0;
    for (; scaled >= KIB; suffix++)
        scaled /= KIB;
    unsigned tenths = (unsigned)(scaled * 10 + 0.5);
    return cell_of("%u.%u %s", tenths / 10, tenths % 10, suffixes[suffix]);
}
