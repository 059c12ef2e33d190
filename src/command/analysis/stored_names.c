#include "command/analysis/stored_names.h"

#include "command/analysis/binary.h"
#include "command/analysis/debug_info.h"
#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "os/units.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* More than names_readable ever gives. */
enum { FUNCTION_LIMIT = 1024 };

static struct stored_file **latest(struct stored_names *names, struct trace_text path,
                                   struct trace_text build_id)
{
    const char *kept =
        dictionary_at(&names->texts, path.bytes, strnlen(path.bytes, path.length), 0);
    const char *id = dictionary_at(&names->texts, build_id.bytes, build_id.length, 0);
    return (struct stored_file **)dictionary_at_pair(&names->latest, (uintptr_t)kept, (uintptr_t)id,
                                                     sizeof(struct stored_file *));
}

static const char *keep_printable(struct stored_names *names, const char *bytes, size_t length)
{
    return length > 0 ? dictionary_keep(&names->texts, text_printable(bytes, length)) : NULL;
}

static void add_file(struct stored_names *names, const struct trace_record *record)
{
    struct stored_file *file =
        dictionary_at_pair(&names->files, dictionary_count(&names->files), 0, sizeof *file);
    *latest(names, record->stored_file.path, record->stored_file.build_id) = names->last = file;

    const char *next = record->stored_file.note.bytes;
    const char *end = next + record->stored_file.note.length;
    for (size_t i = 0; i < STORED_NOTE_LIMIT && next < end; i++) {
        const char *newline = memchr(next, '\n', (size_t)(end - next));
        file->notes[i] = keep_printable(names, next, (size_t)((newline ? newline : end) - next));
        next = newline ? newline + 1 : end;
    }
}

static struct stored_call *call_at(struct stored_file *file, uint64_t offset)
{
    return dictionary_at_pair(&file->calls, offset, 0, sizeof(struct stored_call));
}

static void add_line(struct stored_names *names, const struct trace_record *record)
{
    struct stored_call *call = call_at(names->last, record->stored_line.offset);
    if (call->count == INLINE_LIMIT)
        return;
    struct trace_text function = record->stored_line.symbol;
    struct trace_text file = record->stored_line.file;
    size_t file_length = strnlen(file.bytes, smaller(file.length, PATH_MAX));
    struct named_line line = {
        keep_printable(names, function.bytes, smaller(function.length, FUNCTION_LIMIT)),
        file_length > 0 ? dictionary_at(&names->texts, file.bytes, file_length, 0) : NULL,
        record->stored_line.line};
    APPEND(call->lines, call->count, line);
}

void stored_names_add(struct stored_names *names, const struct trace_record *record)
{
    if (record->type == RECORD_STORED_FILE)
        add_file(names, record);
    else if (names->last)
        add_line(names, record);
}

void stored_names_hide(struct stored_names *names)
{
    dictionary_clear(&names->latest);
    names->last = NULL;
}

struct stored_file *stored_names_file(struct stored_names *names, struct trace_text path,
                                      struct trace_text build_id)
{
    return *latest(names, path, build_id);
}

const struct stored_call *stored_names_call(struct stored_file *file, uint64_t offset)
{
    return call_at(file, offset);
}

void stored_names_clear(struct stored_names *names)
{
    stored_names_hide(names);
    FOR_EACH_VALUE (struct stored_file, file, &names->files) {
        FOR_EACH_VALUE (struct stored_call, call, &file->calls)
            free(call->lines);
        dictionary_clear(&file->calls);
    }
    dictionary_clear(&names->files);
    dictionary_clear(&names->texts);
}
