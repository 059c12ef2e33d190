#include "command/reader/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool shown;

void progress_show(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    /* A line that wraps can't be erased. */
    char line[70];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *letter = line; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    fprintf(stderr, ERASE_LINE "cupool: %s", line);
    shown = true;
}

void progress_hide(void)
{
    if (shown)
        fputs(ERASE_LINE, stderr);
    shown = false;
}
