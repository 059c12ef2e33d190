/* Puts a verdict into words. */
#pragma once

#include "command/compare/verdict.h"
#include "os/cell.h"

#include <stdio.h>

/* One line, with no newline. `options` are the user's own, as flags with a space before each. */
void sentence_print(FILE *out, const struct evidence *evidence, const struct verdict *verdict,
                    const char *options);

/* As "3" or "signal 11", for a status from waitpid. */
struct cell status_text(int status);
