#include "command/reader/reader.h"

#include "command/reader/progress.h"
#include "os/cell.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NUMBER_LIMIT = 10, BUFFER_SIZE = 4 * TRACE_RECORD_LIMIT, RECORDS_PER_PROGRESS = 1 << 18 };

struct reader {
    FILE *file;
    const char *name;
    enum trace_state state;
    int read_error;
    bool has_process;
    uint64_t time, record_count, pool_count, stack_count, name_count;
    uint64_t record_offset, buffer_offset;
    size_t next, end;
    uint64_t frames[TRACE_FRAME_LIMIT];
    struct trace_python_frame python_frames[TRACE_FRAME_LIMIT];
    unsigned char buffer[BUFFER_SIZE];
};

/* A position within a record. After a fault every read gives 0, so the caller checks `fault` only
 * once, after the last field. */
struct cursor {
    const unsigned char *next, *end;
    const char *fault;
};

static uint64_t fail(struct cursor *cursor, const char *fault)
{
    if (!cursor->fault)
        cursor->fault = fault;
    cursor->next = cursor->end;
    return 0;
}

static inline uint64_t take_number(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; cursor->next < cursor->end; shift += 7) {
        unsigned char byte = *cursor->next++;
        if (shift == 63 && byte > 1)
            return fail(cursor, "a number has more than 64 bits");
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return fail(cursor, "a record ends before its fields do");
}

static uint64_t take_at_most(struct cursor *cursor, uint64_t most, const char *fault)
{
    uint64_t number = take_number(cursor);
    return number <= most ? number : fail(cursor, fault);
}

static int take_index(struct cursor *cursor)
{
    return (int)take_at_most(cursor, INT_MAX, "a rank or a device is out of range") - 1;
}

static struct trace_text take_text(struct cursor *cursor)
{
    size_t length = take_at_most(cursor, TRACE_TEXT_LIMIT, "a text is too long");
    if (length > (size_t)(cursor->end - cursor->next))
        length = fail(cursor, "a text runs past its record");
    cursor->next += length;
    return (struct trace_text){(const char *)cursor->next - length, length};
}

static uint64_t take_pool(const struct reader *reader, struct cursor *cursor)
{
    uint64_t pool = take_number(cursor);
    return pool >= 1 && pool <= reader->pool_count ? pool : fail(cursor, "a pool is not defined");
}

static uint64_t take_stack(const struct reader *reader, struct cursor *cursor)
{
    return take_at_most(cursor, reader->stack_count, "a stack is not defined");
}

static uint64_t take_name(const struct reader *reader, struct cursor *cursor)
{
    return take_at_most(cursor, reader->name_count, "a name is not defined");
}

/* For the fields that not every release has written. */
static bool has_more(const struct cursor *cursor)
{
    return cursor->next < cursor->end;
}

static void take_stack_definition(struct reader *reader, struct cursor *cursor,
                                  struct trace_record *record)
{
    record->stack.count = take_at_most(cursor, TRACE_FRAME_LIMIT, "a stack is too deep");
    record->stack.frames = reader->frames;
    for (size_t i = 0; i < record->stack.count; i++)
        reader->frames[i] = take_number(cursor);
    record->stack.thread_name = has_more(cursor) ? take_name(reader, cursor) : 0;
    record->stack.python_count =
        has_more(cursor) ? take_at_most(cursor, TRACE_FRAME_LIMIT, "a stack is too deep") : 0;
    record->stack.python_frames = reader->python_frames;
    for (size_t i = 0; i < record->stack.python_count; i++) {
        struct trace_python_frame *frame = &reader->python_frames[i];
        frame->function = take_name(reader, cursor);
        frame->file = take_name(reader, cursor);
        frame->line = take_number(cursor);
        frame->is_entry = take_number(cursor) & 1;
    }
    reader->stack_count++;
}

/* Returns false for an unknown type. */
static bool take_definition(struct reader *reader, struct cursor *cursor, uint64_t type,
                            struct trace_record *record)
{
    switch (type) {
    case RECORD_PROCESS:
        record->process.pid = take_number(cursor);
        record->process.rank = take_index(cursor);
        record->process.start = take_number(cursor);
        record->process.host = take_text(cursor);
        record->process.command = take_text(cursor);
        return true;
    case RECORD_SETTING:
        record->setting.name = take_text(cursor);
        record->setting.value = take_text(cursor);
        return true;
    case RECORD_MODULE:
        record->module.lowest = take_number(cursor);
        record->module.size = take_at_most(cursor, UINT64_MAX - record->module.lowest,
                                           "a module ends past the last address");
        record->module.bias = take_number(cursor);
        record->module.build_id = take_text(cursor);
        record->module.path = take_text(cursor);
        return true;
    case RECORD_STACK:
        take_stack_definition(reader, cursor, record);
        return true;
    case RECORD_POOL:
        record->pool.kind = take_number(cursor);
        record->pool.device = take_index(cursor);
        record->pool.flags = take_number(cursor);
        record->pool.context = take_number(cursor);
        record->pool.memory = take_number(cursor);
        record->pool.contexts_device = take_number(cursor);
        record->pool.contexts_memory = take_number(cursor);
        record->pool.name = has_more(cursor) ? take_name(reader, cursor) : 0;
        reader->pool_count++;
        return true;
    case RECORD_NAME:
        record->name = take_text(cursor);
        reader->name_count++;
        return true;
    case RECORD_STORED_FILE:
        record->stored_file.path = take_text(cursor);
        record->stored_file.build_id = take_text(cursor);
        record->stored_file.note = take_text(cursor);
        return true;
    case RECORD_STORED_LINE:
        record->stored_line.offset = take_number(cursor);
        record->stored_line.symbol = take_text(cursor);
        record->stored_line.file = take_text(cursor);
        record->stored_line.line = take_number(cursor);
        return true;
    default:
        return false;
    }
}

/* Returns false for an unknown type. */
static bool take_event(struct reader *reader, struct cursor *cursor, uint64_t type,
                       struct trace_event *event)
{
    reader->time += take_at_most(cursor, INT64_MAX - reader->time, "a time is out of range");
    *event = (struct trace_event){.time = reader->time, .thread = take_number(cursor)};
    switch (type) {
    case RECORD_ALLOCATE:
    case RECORD_FREE:
    case RECORD_FAILURE:
        event->pool = take_pool(reader, cursor);
        event->address = type == RECORD_FAILURE ? 0 : take_number(cursor);
        event->size = take_number(cursor);
        event->stack = take_stack(reader, cursor);
        event->detail = take_number(cursor);
        return true;
    case RECORD_RESERVED:
    case RECORD_HIGHEST:
        event->pool = take_pool(reader, cursor);
        event->size = take_number(cursor);
        return true;
    case RECORD_RESET:
        event->context = take_number(cursor);
        event->stack = take_stack(reader, cursor);
        return true;
    case RECORD_EXPORT:
        event->address = take_number(cursor);
        event->stack = take_stack(reader, cursor);
        event->detail = take_number(cursor);
        return true;
    case RECORD_FLUSH:
        event->detail = take_number(cursor);
        event->device = take_index(cursor);
        return true;
    case RECORD_FINDING:
        event->detail = take_number(cursor);
        event->pool = take_pool(reader, cursor);
        event->address = take_number(cursor);
        event->size = take_number(cursor);
        event->offset = take_number(cursor);
        event->stack = take_stack(reader, cursor);
        event->free_stack = take_stack(reader, cursor);
        event->finder_stack = take_stack(reader, cursor);
        return true;
    case RECORD_END:
        event->detail = take_number(cursor);
        event->unchecked_blocks = has_more(cursor) ? take_number(cursor) : 0;
        return true;
    case RECORD_MAPPING:
        event->pool = take_pool(reader, cursor);
        event->address = take_number(cursor);
        event->mapped_at = take_number(cursor);
        event->size = take_number(cursor);
        return true;
    case RECORD_CHARGE:
        event->device = take_index(cursor);
        event->size = take_number(cursor);
        event->detail = take_number(cursor);
        event->stack = take_stack(reader, cursor);
        return true;
    case RECORD_BLIND_SPOT:
        event->detail = take_number(cursor);
        event->name = take_name(reader, cursor);
        return true;
    case RECORD_MARK:
        event->name = take_name(reader, cursor);
        event->count = take_number(cursor);
        return true;
    case RECORD_CALL_FAILURE:
        event->device = take_index(cursor);
        event->name = take_name(reader, cursor);
        event->stack = take_stack(reader, cursor);
        return true;
    case RECORD_CHURN:
        event->pool = take_pool(reader, cursor);
        event->stack = take_stack(reader, cursor);
        event->count = take_number(cursor);
        event->size = take_number(cursor);
        event->misses = take_number(cursor);
        return true;
    case RECORD_CLAIM:
        event->pool = take_pool(reader, cursor);
        event->address = take_number(cursor);
        event->size = take_number(cursor);
        return true;
    default:
        return type == RECORD_FORK || type == RECORD_BATCH;
    }
}

/* The unread bytes, which hold a whole record unless the file ends first. */
static struct cursor look_ahead(struct reader *reader)
{
    size_t left = reader->end - reader->next;
    if (left < NUMBER_LIMIT + TRACE_RECORD_LIMIT && !feof(reader->file) && !reader->read_error) {
        memmove(reader->buffer, reader->buffer + reader->next, left);
        reader->buffer_offset += reader->next;
        reader->next = 0;
        reader->end = left + fread(reader->buffer + left, 1, BUFFER_SIZE - left, reader->file);
        reader->read_error = ferror(reader->file) ? errno : 0;
    }
    return (struct cursor){reader->buffer + reader->next, reader->buffer + reader->end, NULL};
}

static void move_to(struct reader *reader, const unsigned char *byte)
{
    reader->next = (size_t)(byte - reader->buffer);
}

static bool rest_is_zero(struct reader *reader)
{
    for (;; reader->next = reader->end) {
        struct cursor rest = look_ahead(reader);
        if (rest.next == rest.end)
            return true;
        while (rest.next < rest.end)
            if (*rest.next++)
                return false;
    }
}

void reader_refuse(struct reader *reader, const char *fault)
{
    reader->state = TRACE_REFUSED;
    cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged at byte %" PRIu64 ": %s", reader->name,
                reader->record_offset, fault);
}

static void stop(struct reader *reader, enum trace_state state)
{
    reader->state = reader->read_error || !reader->has_process ? TRACE_REFUSED : state;
    if (reader->read_error)
        cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", reader->name,
                    strerror(reader->read_error));
    else if (!reader->has_process)
        cupool_fail(CUPOOL_ERROR_FILE, "%s is cut at byte %" PRIu64 ", before its first record",
                    reader->name, reader->record_offset);
}

/* A crash can leave zeros from within the last record to the end of the file. Such a trace is cut
 * short, not damaged. */
static void stop_at_fault(struct reader *reader, const char *fault)
{
    bool ends_in_zero = reader->buffer[reader->next - 1] == 0;
    if ((ends_in_zero || reader->next < reader->end) && rest_is_zero(reader))
        stop(reader, TRACE_CUT);
    else
        reader_refuse(reader, fault);
}

static void stop_at_end(struct reader *reader, uint64_t ending)
{
    reader->record_offset = reader->buffer_offset + reader->next;
    if (!rest_is_zero(reader))
        reader_refuse(reader, "more follows the end of the trace");
    else
        stop(reader, ending == ENDING_EXIT    ? TRACE_COMPLETE
                     : ending == ENDING_LIMIT ? TRACE_AT_LIMIT
                                              : TRACE_CUT);
}

/* Points `body` at the next record's type and fields. Returns false if the file ends before the
 * record does. */
static bool take_record(struct reader *reader, struct cursor *body)
{
    struct cursor ahead = look_ahead(reader);
    bool is_short = ahead.end - ahead.next < NUMBER_LIMIT;
    reader->record_offset = reader->buffer_offset + reader->next;
    uint64_t length = take_number(&ahead);
    if (ahead.fault && is_short)
        return false;
    if (length < 2 || length > TRACE_RECORD_LIMIT) {
        *body = (struct cursor){ahead.next, ahead.next, "a record has an impossible length"};
        reader->next++;
        return true;
    }
    if (length > (size_t)(ahead.end - ahead.next))
        return false;

    *body = (struct cursor){ahead.next, ahead.next + length - 1, NULL};
    move_to(reader, body->end + 1);
    if (*body->end != trace_check_byte(body->next, length - 1))
        fail(body, "a record's check byte is wrong");
    return true;
}

static void show_progress(const struct reader *reader)
{
    struct stat status;
    if (fstat(fileno(reader->file), &status) == 0 && status.st_size > 0)
        progress_show("%.0f%% of %s",
                      100.0 * (double)reader->record_offset / (double)status.st_size, reader->name);
    else
        progress_show("%s of %s", bytes_text(reader->record_offset).text, reader->name);
}

bool reader_next(struct reader *reader, struct trace_record *record)
{
    if (++reader->record_count % RECORDS_PER_PROGRESS == 0)
        show_progress(reader);
    while (reader->state == TRACE_READING) {
        struct cursor body;
        if (!take_record(reader, &body)) {
            stop(reader, TRACE_CUT);
            break;
        }
        uint64_t type = take_number(&body);
        if ((type == RECORD_PROCESS) == reader->has_process)
            fail(&body, "the process must be the first record, and no other");
        bool known = type < RECORD_ALLOCATE ? take_definition(reader, &body, type, record)
                                            : take_event(reader, &body, type, &record->event);
        if (body.fault) {
            stop_at_fault(reader, body.fault);
        } else if (known) {
            record->type = (enum record_type)type;
            reader->has_process = true;
            if (type == RECORD_END)
                stop_at_end(reader, record->event.detail);
            return reader->state != TRACE_REFUSED;
        }
    }
    return false;
}

static const char *hint_for(const unsigned char *start, size_t size)
{
    static const struct {
        const char *start, *hint;
    } others[] = {
        {"\x1f\x8b", "it is compressed; give <(zcat FILE) in its place"},
        {"\x28\xb5\x2f\xfd", "it is compressed; give <(zstdcat FILE) in its place"},
        {"\xfd"
         "7zXZ",
         "it is compressed; give <(xzcat FILE) in its place"},
        {"\x89"
         "cupool\r",
         "its line ends were converted; copy it again, as binary"},
        {"cupool: ", "it is a text report; record a trace with cupool run --trace, or a JSON "
                     "report with --stats NAME.json"},
        {"{", "it is JSON; record a trace with cupool run --trace"},
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (size >= strlen(others[i].start) &&
            memcmp(start, others[i].start, strlen(others[i].start)) == 0)
            return others[i].hint;
    return "it lacks the signature; record one with cupool run --trace";
}

static cupool_status take_header(struct reader *reader)
{
    struct cursor ahead = look_ahead(reader);
    const char *name = reader->name;
    if (reader->read_error)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", name,
                           strerror(reader->read_error));
    if (reader->end == 0)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is empty", name);
    if (reader->end < TRACE_MAGIC_SIZE || memcmp(ahead.next, TRACE_MAGIC, TRACE_MAGIC_SIZE) != 0)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is not a cupool trace: %s", name,
                           hint_for(ahead.next, reader->end));
    ahead.next += TRACE_MAGIC_SIZE;
    uint64_t version = take_number(&ahead);
    if (version == 0)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged at byte %d: it has no version", name,
                           TRACE_MAGIC_SIZE);
    if (version > TRACE_VERSION)
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "%s is a trace of version %" PRIu64
                           ", and this cupool reads version %d; use a newer one",
                           name, version, TRACE_VERSION);
    move_to(reader, ahead.next);
    return CUPOOL_OK;
}

cupool_status reader_open(FILE *file, const char *name, struct reader **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return cupool_fail(CUPOOL_ERROR_OUT_OF_MEMORY, "out of host memory");
    (*out)->file = file;
    (*out)->name = name;
    cupool_status status = take_header(*out);
    if (status != CUPOOL_OK) {
        reader_close(*out);
        *out = NULL;
    }
    return status;
}

void reader_close(struct reader *reader)
{
    progress_hide();
    free(reader);
}

enum trace_state reader_state(const struct reader *reader)
{
    return reader->state;
}

uint64_t reader_offset(const struct reader *reader)
{
    return reader->record_offset;
}
