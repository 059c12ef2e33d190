#include "os/table.h"

#include "os/units.h"

#include <stdarg.h>

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (unsigned char)*text >> 6 != 2;
    return width;
}

void table_fit(struct table *table, size_t column, const char *text)
{
    table->widths[column] = larger(table->widths[column], width_of(text));
}

void table_print_cell(FILE *out, const struct table *table, size_t column, const char *text)
{
    size_t padding = excess(table->widths[column], width_of(text));
    size_t after = column < table->left_columns ? padding : 0;
    size_t before = (column == 0 ? table->indent : table->gap) + padding - after;
    fprintf(out, "%*s%s%*s", (int)before, "", text, (int)after, "");
}

void table_print_row(FILE *out, const struct table *table, ...)
{
    va_list cells;
    va_start(cells, table);
    size_t column = 0;
    for (const char *text; (text = va_arg(cells, const char *));)
        table_print_cell(out, table, column++, text);
    va_end(cells);
    fputc('\n', out);
}
