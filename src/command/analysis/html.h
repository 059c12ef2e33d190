#pragma once

#include "command/analysis/document.h"

/* Every page has this near its start. */
#define HTML_MARK "<title>cupool report</title>"

/* Writes one page that needs no other file. Each profile has a history. It adds what the page draws
 * to the document. */
void html_write(FILE *out, struct analysis *analysis, json_t *document);
