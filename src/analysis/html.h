#pragma once

#include "analysis/document.h"

/* Writes one page that needs no other file. It adds what the page draws to the document. */
void html_write(FILE *out, struct analysis *analysis, json_t *document);
