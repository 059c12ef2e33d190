/* Prints text in aligned columns. The locale plays no part, so the preload can use it too. */
#pragma once

#include <stddef.h>
#include <stdio.h>

enum { TABLE_COLUMN_LIMIT = 12 };

/* Widths are in UTF-8 characters. A wider text pushes the rest of its row to the right. */
struct table {
    size_t indent;       /* spaces before the first column */
    size_t gap;          /* spaces before each of the others */
    size_t left_columns; /* this many are aligned left, and the rest right */
    size_t widths[TABLE_COLUMN_LIMIT];
};

/* Widens the column, if need be, to hold the text. */
void table_fit(struct table *table, size_t column, const char *text);

/* Prints one cell. The caller prints a row's cells in order, and then ends the line. */
void table_print_cell(FILE *out, const struct table *table, size_t column, const char *text);

/* Prints a whole line. The arguments are its cells' texts, and then NULL. */
void table_print_row(FILE *out, const struct table *table, ...) __attribute__((sentinel));
