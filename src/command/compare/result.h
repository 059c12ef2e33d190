/* The end of a comparison, and the ways to show it. */
#pragma once

#include "command/compare/printouts.h"
#include "command/compare/verdict.h"

struct result {
    const struct evidence *evidence;
    const struct printouts *printouts;
    struct verdict verdict;
    char *command;           /* the program and its arguments, quoted for a shell */
    char *sentence;          /* from sentence.h */
    char *line_to_copy;      /* NULL unless a mode is recommended */
    const char *kept_folder; /* where the outputs stay, or NULL */
};

/* The table, notes on it, the sentence and the line to copy. */
void result_print_text(const struct result *result);

void result_print_json(const struct result *result);
