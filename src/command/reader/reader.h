/* Reads a trace from front to back, one record at a time, in constant memory. The file may be a
 * pipe. A long one shows its progress on a terminal, until the reader is closed.
 *
 * What comes out is well formed: the process is first, and every pool, stack and name that a record
 * refers to has been defined. Records of unknown types are skipped. A field that lists values, such
 * as a kind or an outcome, may hold one from a later release. */
#pragma once

#include "cupool/status.h"
#include "trace/format.h"

#include <stdbool.h>
#include <stdio.h>

/* Any bytes, with no terminator. */
struct trace_text {
    const char *bytes;
    size_t length;
};

/* The function and the file are numbers of names. */
struct trace_python_frame {
    uint64_t function, file, line;
    bool is_entry; /* native code called it, so it has a native frame of the interpreter's loop */
};

/* Texts and frames last until the next record is read. */
struct trace_record {
    enum record_type type;
    union {
        struct {
            uint64_t pid, start;
            int rank; /* -1 without one */
            struct trace_text host, command;
        } process;
        struct {
            struct trace_text name, value;
        } setting;
        struct {
            uint64_t lowest, size, bias;
            struct trace_text build_id, path;
        } module;
        struct {
            size_t count;
            const uint64_t *frames;
            uint64_t thread_name;
            size_t python_count;
            const struct trace_python_frame *python_frames;
        } stack;
        struct {
            uint64_t kind, flags, context, memory, contexts_device, contexts_memory, name;
            int device; /* -1 for host memory */
        } pool;
        struct trace_text name;
        struct {
            struct trace_text path, build_id, note;
        } stored_file;
        struct {
            uint64_t offset, line;
            struct trace_text symbol, file;
        } stored_line;

        /* A field that the event's type doesn't have is 0. */
        struct trace_event {
            uint64_t time; /* since the start of the trace */
            uint64_t thread, pool, address, size, stack;
            uint64_t detail; /* by type: outcome, kind of free, CUresult, cause, bug or spot */
            uint64_t context, unchecked_blocks;
            uint64_t offset, free_stack, finder_stack;
            uint64_t name, count, misses, mapped_at;
            int device; /* -1 for all, or for an unknown one */
        } event;
    };
};

enum trace_state { TRACE_READING, TRACE_COMPLETE, TRACE_AT_LIMIT, TRACE_CUT, TRACE_REFUSED };

struct reader;

/* Checks the file's signature and version. The caller keeps `file` and `name`, which is for
 * messages, until it has closed the reader. */
cupool_status reader_open(FILE *file, const char *name, struct reader **out);
void reader_close(struct reader *reader);

/* Returns false when there are no more records, and reader_state then says why. RECORD_END is
 * returned like any other record. */
bool reader_next(struct reader *reader, struct trace_record *record);

/* After TRACE_REFUSED, cupool_error_message has the cause and its offset. */
enum trace_state reader_state(const struct reader *reader);

/* Refuses the trace for a fault that the caller has found in the last record. */
void reader_refuse(struct reader *reader, const char *fault);

/* Where the last record began; at the end, where reading stopped. */
uint64_t reader_offset(const struct reader *reader);
