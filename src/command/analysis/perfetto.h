#pragma once

#include "command/analysis/document.h"

/* Every file from perfetto_write starts with this, and a profiler's own is unlikely to. */
#define PERFETTO_MARK "{\"traceEvents\": [\n{\"ph\":\"M\",\"name\":\"process_name\""

/* Writes Chrome's trace event JSON, which Perfetto opens, on the clock of torch.profiler. */
void perfetto_write(FILE *out, struct analysis *analysis, json_t *document);
