/* Prints the values that document.h describes, as plain text. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

void terminal_document(FILE *out, const json_t *document, bool stacks);
void terminal_table(FILE *out, const json_t *table, bool stacks);
void terminal_place(FILE *out, const json_t *place, bool stacks, int indent);
void terminal_notes(FILE *out, const json_t *notes);
