#include "command/analysis/packing.h"

#include "command/analysis/address_space.h"
#include "command/analysis/storage.h"
#include "command/reader/progress.h"
#include "os/message.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>

/* A module that has a frame in some stack. */
struct use {
    struct module *module;
    struct dictionary offsets; /* each value is its key */
};

struct contents {
    uint64_t start;
    struct stored_names stored;
    struct dictionary uses;
};

static void add_stack(struct contents *contents, const struct address_space *space,
                      const struct trace_record *record)
{
    for (size_t i = 0; i < record->stack.count; i++) {
        uint64_t address = record->stack.frames[i];
        /* By the byte before the return address, as stack_of_record does. */
        const struct mapping *mapping = address_space_find(space, address - 1);
        if (!mapping)
            continue;
        struct use *use =
            dictionary_at_pair(&contents->uses, (uintptr_t)mapping->module, 0, sizeof *use);
        use->module = mapping->module;
        uint64_t offset = address - mapping->bias;
        *(uint64_t *)dictionary_at(&use->offsets, &offset, sizeof offset, sizeof offset) = offset;
    }
}

static void read_contents(struct packing *packing, struct contents *contents, struct reader *reader,
                          struct symbols *symbols)
{
    struct address_space space = {0};
    bool is_in_front = true;
    for (struct trace_record record; reader_next(reader, &record);) {
        bool is_stored = record.type == RECORD_STORED_FILE || record.type == RECORD_STORED_LINE;
        is_in_front &= is_stored || record.type == RECORD_PROCESS;
        if (is_in_front)
            packing->last_in_front = reader_offset(reader);

        if (record.type == RECORD_PROCESS)
            contents->start = record.process.start;
        else if (is_stored && is_in_front)
            stored_names_add(&contents->stored, &record);
        else if (record.type == RECORD_MODULE)
            address_space_map(&space, &record,
                              symbols_module(symbols, record.module.path, &record.module.build_id));
        else if (record.type == RECORD_STACK)
            add_stack(contents, &space, &record);
    }
    address_space_clear(&space);
}

static unsigned char *put_text(unsigned char *to, struct trace_text text)
{
    size_t length = smaller(text.length, TRACE_TEXT_LIMIT);
    return mempcpy(trace_put_number(to, length), text.bytes, length);
}

static struct trace_text text_of(const char *text)
{
    return text ? (struct trace_text){text, strlen(text)} : (struct trace_text){"", 0};
}

static void append(struct packing *packing, const unsigned char *next, const unsigned char *end)
{
    while (next < end)
        APPEND(packing->records, packing->size, (char)*next++);
}

/* `end` has room for the check byte. */
static void append_record(struct packing *packing, unsigned char *body, unsigned char *end)
{
    size_t size = (size_t)(end - body);
    *end = trace_check_byte(body, size);
    unsigned char length[sizeof size];
    append(packing, length, trace_put_number(length, size + 1));
    append(packing, body, end + 1);
}

static void append_file(struct packing *packing, const struct module *module)
{
    const char *first = module->problem;
    const char *second = module->debug_problem;
    char *notes = storage_print("%s%s%s", first ? first : "", first && second ? "\n" : "",
                                second ? second : "");
    unsigned char body[TRACE_RECORD_LIMIT];
    unsigned char *end = trace_put_number(body, RECORD_STORED_FILE);
    end = put_text(end, text_of(module->path));
    end = put_text(end, module->build_id);
    append_record(packing, body, put_text(end, text_of(notes)));
    free(notes);
}

static void append_line(struct packing *packing, uint64_t offset, const struct named_line *line)
{
    unsigned char body[TRACE_RECORD_LIMIT];
    unsigned char *end = trace_put_number(body, RECORD_STORED_LINE);
    end = trace_put_number(end, offset);
    end = put_text(end, text_of(line->function));
    end = put_text(end, text_of(line->file));
    append_record(packing, body, trace_put_number(end, line->line));
}

static size_t count_names(const struct named_line *lines, size_t count)
{
    size_t names = 0;
    for (size_t i = 0; i < count; i++)
        names += (size_t)(lines[i].function != NULL) + (lines[i].file != NULL);
    return names;
}

/* Returns how many names the file has for the module's frames. Its notes are then complete. */
static size_t survey(struct symbols *symbols, const struct use *use)
{
    size_t names = 0;
    struct named_line lines[INLINE_LIMIT];
    FOR_EACH_VALUE (uint64_t, offset, &use->offsets)
        names += count_names(lines, symbols_look_up(symbols, use->module, *offset, lines));
    return names;
}

static bool improves_on(struct stored_file *stored, const struct use *use, size_t names)
{
    /* With no build ID, more names may be another build's, and only a note would show that. */
    const struct module *module = use->module;
    if (module->build_id.length == 0)
        return stored->notes[0] && !module->problem && !module->debug_problem;
    size_t stored_count = 0;
    FOR_EACH_VALUE (uint64_t, offset, &use->offsets) {
        const struct stored_call *call = stored_names_call(stored, *offset);
        stored_count += count_names(call->lines, call->count);
    }
    return names > stored_count;
}

static void append_module(struct packing *packing, struct symbols *symbols, const struct use *use)
{
    append_file(packing, use->module);
    struct named_line lines[INLINE_LIMIT];
    FOR_EACH_VALUE (uint64_t, offset, &use->offsets) {
        size_t count = symbols_look_up(symbols, use->module, *offset, lines);
        for (size_t i = 0; i < count; i++)
            append_line(packing, *offset, &lines[i]);
    }
}

static void pack_module(struct packing *packing, struct contents *contents, const char *path,
                        struct symbols *symbols, const struct use *use)
{
    struct module *module = use->module;
    struct stored_file *stored =
        stored_names_file(&contents->stored, text_of(module->path), module->build_id);
    bool is_usable = symbols_open_for_trace(symbols, module, contents->start);
    size_t names = is_usable ? survey(symbols, use) : 0;
    if (stored && !(is_usable && improves_on(stored, use, names))) {
        packing->kept++;
    } else if (!is_usable) {
        packing->left_out++;
        progress_hide();
        message("%s: no names stored from %s: %s", path, module->shown_path, module->open_error);
    } else {
        packing->added++;
        append_module(packing, symbols, use);
        progress_hide();
        if (module->problem)
            message("%s: %s", path, module->problem);
        if (module->debug_problem)
            message("%s: %s", path, module->debug_problem);
    }
}

cupool_status packing_prepare(struct packing *packing, FILE *file, const char *path,
                              struct symbols *symbols)
{
    *packing = (struct packing){0};
    struct reader *reader;
    cupool_status status = reader_open(file, path, &reader);
    if (status != CUPOOL_OK)
        return status;
    struct contents contents = {0};
    read_contents(packing, &contents, reader, symbols);
    status = reader_state(reader) == TRACE_REFUSED ? CUPOOL_ERROR_FILE : CUPOOL_OK;
    reader_close(reader);

    FOR_EACH_VALUE (struct use, use, &contents.uses) {
        if (status == CUPOOL_OK)
            pack_module(packing, &contents, path, symbols, use);
        dictionary_clear(&use->offsets);
    }
    progress_hide();
    dictionary_clear(&contents.uses);
    stored_names_clear(&contents.stored);
    return status;
}
