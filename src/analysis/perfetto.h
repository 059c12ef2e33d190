#pragma once

#include "analysis/document.h"

/* Every such file has this at its start, and a profiler's hardly would. */
#define PERFETTO_MARK "{\"traceEvents\": [\n{\"ph\":\"M\",\"name\":\"process_name\""

/* Writes Chrome's trace event JSON, which Perfetto opens. */
void perfetto_write(FILE *out, struct analysis *analysis, json_t *document);
