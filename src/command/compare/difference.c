#include "command/compare/difference.h"

#include "command/analysis/text.h"
#include "os/units.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 200 };

struct side {
    FILE *file; /* NULL past the end */
    int error;
    char *line;
    size_t capacity, length;
};

static struct side open_side(const char *path)
{
    FILE *file = fopen(path, "re");
    return (struct side){.file = file, .error = file ? 0 : errno};
}

static void close_side(struct side *side)
{
    if (side->file)
        fclose(side->file);
    free(side->line);
    *side = (struct side){.error = side->error};
}

static bool advance(struct side *side)
{
    if (!side->file)
        return false;
    /* Given a pointer into `side`, clang's analyzer would lose track of the file. */
    char *line = side->line;
    size_t capacity = side->capacity;
    ssize_t length = getline(&line, &capacity, side->file);
    side->line = line;
    side->capacity = capacity;
    side->length = length > 0 ? (size_t)length : 0;
    if (length > 0)
        return true;
    side->error = feof(side->file) ? 0 : errno;
    close_side(side);
    return false;
}

static void print_line(const char *label, const struct side *side)
{
    size_t length = side->length - (side->length > 0 && side->line[side->length - 1] == '\n');
    char *text = text_printable(length > 0 ? side->line : "", smaller(length, LONGEST_LINE));
    printf("  %-9s%s\n", label, side->file ? text : "(the output has ended)");
    free(text);
}

cupool_status difference_print(const char *without, const char *with, struct difference *difference)
{
    struct side a = open_side(without);
    struct side b = open_side(with);
    size_t lines = 0;
    size_t differing = 0;
    for (; advance(&a) + advance(&b) > 0; lines++) {
        bool equal =
            a.file && b.file && a.length == b.length && memcmp(a.line, b.line, a.length) == 0;
        if (!equal && differing++ == 0 && !a.error && !b.error) {
            printf("The output differs, first at line %zu:\n", lines + 1);
            print_line("without", &a);
            print_line("with", &b);
        }
    }
    close_side(&a);
    close_side(&b);
    if (a.error || b.error)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", a.error ? without : with,
                           strerror(a.error ? a.error : b.error));

    *difference = (struct difference){lines, differing};
    if (differing > 0)
        printf("That is %zu of %s.\n", differing, text_plural(lines, "line").text);
    return CUPOOL_OK;
}
