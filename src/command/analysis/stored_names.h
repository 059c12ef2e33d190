/* Functions and lines that have been stored in a trace, so that it reads without the job's files.
 */
#pragma once

#include "command/analysis/symbols.h"

/* Takes a RECORD_STORED_FILE or a RECORD_STORED_LINE. */
void stored_names_read(struct symbols *symbols, const struct trace_record *record);
