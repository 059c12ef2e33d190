#pragma once

#include "analysis/document.h"

/* Writes Chrome's trace event JSON, which Perfetto opens. */
void perfetto_write(FILE *out, struct analysis *analysis, json_t *document);
