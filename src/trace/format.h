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
    RECORD_NAME,
    RECORD_STORED_FILE,
    RECORD_STORED_LINE,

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
    RECORD_MAPPING,
    RECORD_CHARGE,
    RECORD_BLIND_SPOT,
    RECORD_MARK,
    RECORD_CALL_FAILURE,
    RECORD_BATCH,
    RECORD_CHURN,
    RECORD_HIGHEST,
    RECORD_CLAIM,
};

/* Beside the values of enum kind: blocks that a pool inside the program has reported. */
enum { TRACE_KIND_INNER = 64 };

enum outcome {
    OUTCOME_HIT,
    OUTCOME_MISS,
    OUTCOME_MISS_WHILE_BUSY,
    OUTCOME_DISABLED,
    OUTCOME_CAPTURE,
    OUTCOME_CONTEXT,
    OUTCOME_EXTERNAL,
};

enum free_kind { FREE_KIND_PLAIN, FREE_KIND_ON_STREAM, FREE_KIND_NOT_REUSABLE };

enum export_reason { EXPORT_IDENTIFIED, EXPORT_ALTERED };

enum flush_cause { FLUSH_OUT_OF_MEMORY, FLUSH_TRIM, FLUSH_QUERY, FLUSH_DUE };

enum bug { BUG_OVERRUN, BUG_WRITE_AFTER_FREE, BUG_DOUBLE_FREE };

enum charge_cause { CHARGE_ROUTINE, CHARGE_CONTEXT, CHARGE_SLOW_CALL };

enum blind_spot { BLIND_NO_NVML, BLIND_NOT_LISTED, BLIND_PYTHON, BLIND_POOL };

enum ending { ENDING_EXIT, ENDING_LIMIT };

/* Returns where the number ends. */
static inline unsigned char *trace_put_number(unsigned char *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (unsigned char)(number | 0x80);
    *to++ = (unsigned char)number;
    return to;
}

static inline unsigned char trace_check_byte(const unsigned char *bytes, size_t count)
{
    unsigned check = 1;
    for (size_t i = 0; i < count; i++)
        check = check * 31 + bytes[i];
    return (unsigned char)check;
}
