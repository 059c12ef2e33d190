/* Works out the records that store a trace's names. They only ever add to the trace: they follow
 * the process and any stored records that it has, and every other byte stays.
 *
 * A module that is stored already is stored again only if its file now does better, as when its
 * debug file has been installed. So a second packing adds nothing. */
#pragma once

#include "command/analysis/symbols.h"

struct packing {
    uint64_t last_in_front; /* the offset of the record that the new ones follow */
    char *records;          /* the caller frees them, even after a failure */
    size_t size;
    size_t added, kept, left_out; /* modules that have a frame in some stack */
};

/* Reads the whole trace, and prints a message for each module that it leaves out or has a note on.
 * Traces may share `symbols`, so that each file is opened once. */
cupool_status packing_prepare(struct packing *packing, FILE *file, const char *path,
                              struct symbols *symbols);
