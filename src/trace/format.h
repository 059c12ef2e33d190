/* The numbers of the trace format, which docs/trace-format.md describes. Users keep their traces,
 * so a value here never changes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TRACE_MAGIC "\211cupool\n"
enum { TRACE_MAGIC_SIZE = 8, TRACE_VERSION = 1 };

enum { TRACE_RECORD_LIMIT = 65536, TRACE_TEXT_LIMIT = 16384, TRACE_FRAME_LIMIT = 128 };

enum record_type {
    RECORD_PROCESS = 1,
    RECORD_SETTING,
    RECORD_MODULE,
    RECORD_STACK,
    RECORD_POOL,

    /* From here on, a record is an event, and begins with a time and a thread. */
    RECORD_ALLOCATE = 32,
    RECORD_FREE,
    RECORD_FAILURE,
    RECORD_RESERVED,
    RECORD_RESET,
    RECORD_EXPORT,
    RECORD_FLUSH,
    RECORD_FORK,
    RECORD_FINDING,
    RECORD_END,
};

enum outcome {
    OUTCOME_HIT,
    OUTCOME_MISS,
    OUTCOME_MISS_WHILE_BUSY,
    OUTCOME_DISABLED,
    OUTCOME_CAPTURE,
    OUTCOME_CONTEXT,
    OUTCOME_ASYNC,
};

enum free_kind { FREE_KIND_PLAIN, FREE_KIND_ON_STREAM, FREE_KIND_NOT_REUSABLE };

enum export_reason { EXPORT_IDENTIFIED, EXPORT_ALTERED };

enum flush_cause { FLUSH_OUT_OF_MEMORY, FLUSH_TRIM, FLUSH_QUERY, FLUSH_DUE };

enum bug { BUG_OVERRUN, BUG_WRITE_AFTER_FREE, BUG_DOUBLE_FREE };

enum ending { ENDING_EXIT, ENDING_LIMIT };

static inline unsigned char trace_check_byte(const unsigned char *bytes, size_t count)
{
    unsigned check = 1;
    for (size_t i = 0; i < count; i++)
        check = check * 31 + bytes[i];
    return (unsigned char)check;
}
