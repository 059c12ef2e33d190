#include "command/analysis/stored_names.h"

void stored_names_read(struct symbols *symbols, const struct trace_record *record)
{
    (void)symbols;
    (void)record;
}
