/* Reads a source file that a trace has named. A trace may name any path, so only a regular file
 * that is plainly source code is read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_file {
    char *text;
    size_t size;
    uint64_t written; /* in nanoseconds since 1970 */
};

/* Returns NULL, or else why the file can't be shown. Either way, the caller frees the text. */
const char *source_file_read(struct source_file *file, const char *path);
