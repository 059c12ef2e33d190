#include "os/sizes.h"

#include "os/units.h"

#include <stdio.h>

struct bytes_text bytes_text(uint64_t bytes)
{
    static const char *const suffixes[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct bytes_text out;
    double scaled = (double)bytes / KIB;
    size_t suffix = 0;
    for (; scaled >= KIB; suffix++)
        scaled /= KIB;
    unsigned tenths = (unsigned)(scaled * 10 + 0.5);
    if (bytes < KIB)
        snprintf(out.text, sizeof out.text, "%u B", (unsigned)bytes);
    else
        snprintf(out.text, sizeof out.text, "%u.%u %s", tenths / 10, tenths % 10, suffixes[suffix]);
    return out;
}
