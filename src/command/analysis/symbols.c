#include "command/analysis/symbols.h"

#include "command/analysis/binary.h"
#include "command/analysis/names.h"
#include "command/analysis/storage.h"
#include "command/analysis/sysroot.h"
#include "command/analysis/text.h"
#include "command/reader/no_memory.h"
#include "command/reader/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *keep_printable(struct symbols *symbols, const char *text)
{
    return dictionary_keep(&symbols->texts, text_printable(text, strlen(text)));
}

struct module *symbols_module(struct symbols *symbols, struct trace_text path,
                              const struct trace_text *build_id)
{
    struct stored_file *stored =
        build_id ? stored_names_file(&symbols->stored, path, *build_id) : NULL;
    uintptr_t stored_key = (uintptr_t)stored;
    size_t path_size = strnlen(path.bytes, path.length) + 1;
    size_t id_size = build_id ? build_id->length : 0;
    size_t key_size = path_size + id_size + sizeof stored_key;
    char *key = storage_zeroed(key_size, 1);
    memcpy(key, path.bytes, path_size - 1);
    if (build_id)
        memcpy(key + path_size, build_id->bytes, id_size);
    memcpy(key + path_size + id_size, &stored_key, sizeof stored_key);

    struct module *module = dictionary_at(&symbols->modules, key, key_size, sizeof *module);
    if (module->path) {
        free(key);
        return module;
    }
    /* Every location repeats the name, so it is cut at NAME_MAX, which no real file name
     * exceeds. */
    char *name = text_printable(basename(key), strnlen(basename(key), NAME_MAX));
    *module = (struct module){.name = dictionary_keep(&symbols->texts, name),
                              .path = key,
                              .build_id = {key + path_size, id_size},
                              .first_run = UINT64_MAX,
                              .any_build = !build_id,
                              .stored = stored};
    return module;
}

struct call *symbols_call(struct symbols *symbols, struct module *module, uint64_t offset)
{
    struct call *call =
        dictionary_at_pair(&symbols->calls, (uintptr_t)module, offset, sizeof *call);
    call->module = module;
    call->offset = offset;
    return call;
}

/* Missing names and lines get a note only for the program's own modules, not the driver or libc. */
static bool deserves_notes(const struct module *module)
{
    return roles_of_frame(module->name, NULL, NULL) == ROLE_PROGRAM;
}

/* Frees `text`, and makes it the note, unless there is one already or another module has given it.
 * Returns whether it did. */
static bool give_note(struct symbols *symbols, const char **note, char *text)
{
    const char *kept = dictionary_keep(&symbols->texts, text);
    bool *is_given = dictionary_at_pair(&symbols->notes, (uintptr_t)kept, 0, sizeof *is_given);
    if (*note || *is_given)
        return false;
    *note = kept;
    *is_given = true;
    return true;
}

static void open_module(struct symbols *symbols, struct module *module)
{
    progress_show("symbols of %s", module->name);
    module->was_tried = true;
    const char *sysroot = symbols->sysroot;
    const struct trace_text *build_id = module->any_build ? NULL : &module->build_id;
    module->open_error = strerror(ELOOP);
    char *path = sysroot ? sysroot_resolve(sysroot, module->path) : NULL;
    if (path || !sysroot)
        module->binary =
            binary_open(path ? path : module->path, build_id, sysroot, &module->open_error);

    /* Try the path outside the sysroot too: the program or the driver is often mounted into a
     * container from the host. */
    const char *other_problem;
    if (!module->binary && sysroot && module->build_id.length > 0)
        module->binary = binary_open(module->path, build_id, sysroot, &other_problem);

    module->is_missing = !module->binary && access(path ? path : module->path, F_OK) != 0;
    module->shown_path = keep_printable(symbols, path ? path : module->path);
    free(path);
}

static void note_unusable_file(struct symbols *symbols, struct module *module)
{
    char *text =
        storage_print("No names or lines from %s: %s.", module->shown_path, module->open_error);
    /* Only `cupool where` takes any build, and it has no trace to pack. */
    if (!give_note(symbols, &module->problem, text) || !module->is_missing || module->any_build ||
        symbols->has_suggested_packing)
        return;
    symbols->has_suggested_packing = true;
    module->problem = dictionary_keep(
        &symbols->texts,
        storage_print("%s Run `cupool pack` on the trace where the job's files are, to store their "
                      "names in it.",
                      module->problem));
}

static void note_file(struct symbols *symbols, struct module *module)
{
    if (!deserves_notes(module))
        return;
    if (!module->binary)
        note_unusable_file(symbols, module);
    else if (module->build_id.length == 0 && binary_written(module->binary) > module->first_run)
        give_note(symbols, &module->problem,
                  storage_print("Names and lines from %s may be wrong: it has no build ID, and was "
                                "written after the run began.",
                                module->shown_path));
}

static void note_stray_offset(struct symbols *symbols, struct module *module, uint64_t offset)
{
    module->lacks_an_offset = true;
    if (!module->problem)
        give_note(symbols, &module->problem,
                  storage_print("Offset 0x%" PRIx64 " is outside %s, so it is not from this file.",
                                offset, keep_printable(symbols, module->path)));
}

static void note_debug_fault(struct symbols *symbols, struct module *module)
{
    if (module->debug_problem || !deserves_notes(module))
        return;
    char *fault = binary_debug_fault(module->binary);
    if (fault)
        give_note(symbols, &module->debug_problem,
                  storage_print("Can't read the debug information of %s: %s.", module->shown_path,
                                keep_printable(symbols, fault)));
    free(fault);
}

static void give_stored_notes(struct symbols *symbols, struct module *module)
{
    const char **notes[STORED_NOTE_LIMIT] = {&module->problem, &module->debug_problem};
    for (size_t i = 0; i < STORED_NOTE_LIMIT; i++)
        if (module->stored->notes[i])
            give_note(symbols, notes[i], storage_print("%s", module->stored->notes[i]));
}

/* To libdw's callers, a failed malloc looks like a fault of the file. A malloc that succeeds may
 * set errno too, so that alone proves nothing. */
static void exit_if_out_of_memory(bool has_fault)
{
    if (errno == ENOMEM && has_fault)
        no_memory_exit();
}

bool symbols_open_for_trace(struct symbols *symbols, struct module *module, uint64_t start)
{
    errno = 0;
    if (!module->was_tried)
        open_module(symbols, module);
    exit_if_out_of_memory(!module->binary);
    dictionary_clear(&symbols->notes);
    module->problem = module->debug_problem = NULL;
    module->first_run = start;
    note_file(symbols, module);
    if (module->binary)
        note_debug_fault(symbols, module);
    exit_if_out_of_memory(module->debug_problem);
    return module->binary;
}

static char *full_path(const struct source_line *line)
{
    const char *file = line->file + (strncmp(line->file, "./", 2) == 0 ? 2 : 0);
    /* A distribution's builds record a relative folder, which libdw has already put in front. */
    if (file[0] == '/' || !line->folder || line->folder[0] != '/')
        return storage_print("%s", file);
    return storage_print("%s/%s", line->folder, file);
}

static char *function_of(const char *symbol)
{
    char *name = names_readable(symbol);
    bool needs_mark = roles_of_entry_point(name) != roles_of_entry_point(symbol);
    char *function = storage_print("%s%s", needs_mark ? OWN_FUNCTION_MARK : "", name);
    free(name);
    return function;
}

/* A trace can't tell an empty text from none. */
static const char *keep_unless_empty(struct symbols *symbols, char *text)
{
    const char *kept = dictionary_keep(&symbols->texts, text);
    return *kept ? kept : NULL;
}

size_t symbols_look_up(struct symbols *symbols, struct module *module, uint64_t offset,
                       struct named_line lines[INLINE_LIMIT])
{
    errno = 0;
    if (!module->was_tried) {
        open_module(symbols, module);
        note_file(symbols, module);
    }
    struct source_line found[INLINE_LIMIT] = {0};
    size_t count = 1;
    if (module->binary) {
        /* The return address itself may belong to the next line, or to the next function. */
        if (!binary_holds(module->binary, offset - 1))
            note_stray_offset(symbols, module, offset);
        count = binary_find(module->binary, offset - 1, found);
        note_debug_fault(symbols, module);
    }
    exit_if_out_of_memory(module->problem || module->debug_problem);

    for (size_t i = 0; i < count; i++)
        lines[i] = (struct named_line){
            found[i].symbol ? keep_unless_empty(symbols, function_of(found[i].symbol)) : NULL,
            found[i].file ? keep_unless_empty(symbols, full_path(&found[i])) : NULL, found[i].line};
    return count;
}

const char *symbols_relative_path(struct symbols *symbols, const char *path)
{
    if (!symbols->working_folder)
        symbols->working_folder = getcwd(NULL, 0);
    const char *folder = symbols->working_folder;
    size_t length = folder ? strlen(folder) : 0;
    bool is_within = folder && strncmp(path, folder, length) == 0 && path[length] == '/';
    return is_within ? path + length + 1 : path;
}

static struct frame frame_of(struct symbols *symbols, const struct call *call,
                             const struct named_line *line)
{
    const char *module = call->module ? call->module->name : NULL;
    const char *file = line->file;
    struct frame frame = {.call = call, .has_line = file && line->line > 0};
    if (line->function) {
        size_t mark = strlen(OWN_FUNCTION_MARK);
        bool is_marked = strncmp(line->function, OWN_FUNCTION_MARK, mark) == 0;
        frame.function = keep_printable(symbols, line->function + (is_marked ? mark : 0));
    }

    char *location;
    if (frame.has_line)
        location = storage_print("%s:%" PRIu64,
                                 keep_printable(symbols, symbols_relative_path(symbols, file)),
                                 line->line);
    else
        location =
            storage_print("%s%s0x%" PRIx64, module ? module : "", module ? "+" : "", call->offset);
    frame.location = dictionary_keep(&symbols->texts, location);

    /* A function that is named like NVIDIA's is still the program's own if it has debug information
     * or a mangled name. */
    frame.entry_to = file ? ROLE_PROGRAM : roles_of_entry_point(line->function);
    frame.role = frame.entry_to != ROLE_PROGRAM ? frame.entry_to
                                                : roles_of_frame(module, frame.function, file);
    return frame;
}

void symbols_resolve(struct symbols *symbols, struct call *call)
{
    if (call->frames)
        return;
    struct module *module = call->module;
    const struct stored_call *stored =
        module && module->stored ? stored_names_call(module->stored, call->offset) : NULL;
    struct named_line found[INLINE_LIMIT] = {0};
    const struct named_line *lines = found;
    if (stored && stored->count > 0) {
        give_stored_notes(symbols, module);
        lines = stored->lines;
        call->frame_count = stored->count;
    } else {
        call->frame_count = module ? symbols_look_up(symbols, module, call->offset, found) : 1;
    }
    call->frames = storage_zeroed(call->frame_count, sizeof *call->frames);
    for (size_t i = 0; i < call->frame_count; i++)
        call->frames[i] = frame_of(symbols, call, &lines[i]);
}

/* A shared library or a stripped program is likely to be someone else's. */
void symbols_advise(struct symbols *symbols, const struct frame *site)
{
    struct module *module = site->call ? site->call->module : NULL;
    if (module && site->role == ROLE_PROGRAM && site->function && !site->has_line &&
        !strstr(module->name, ".so"))
        give_note(symbols, &module->advice,
                  storage_print("For source lines, build %s with -g.", module->name));
}

void symbols_clear(struct symbols *symbols)
{
    FOR_EACH_VALUE (struct module, module, &symbols->modules) {
        binary_close(module->binary);
        free(module->path);
    }
    FOR_EACH_VALUE (struct call, call, &symbols->calls)
        free(call->frames);
    dictionary_clear(&symbols->modules);
    dictionary_clear(&symbols->calls);
    dictionary_clear(&symbols->sites);
    dictionary_clear(&symbols->texts);
    dictionary_clear(&symbols->notes);
    stored_names_clear(&symbols->stored);
    free(symbols->working_folder);
}
