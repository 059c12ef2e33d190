#include "command/analysis/sources.h"

#include "command/analysis/source_file.h"
#include "command/analysis/storage.h"
#include "command/analysis/sysroot.h"
#include "command/analysis/text.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINES_AROUND = 5, LINE_LIMIT = 200, TAB_WIDTH = 4, LOCATION_LIMIT = 3000 };

#define READ_LIMIT (256 * MIB)

struct wanted_file {
    const char *path;
    struct address_map lines; /* true for those that a location names */
};

struct wanted {
    struct dictionary files, paths;
    size_t location_count;
};

static void want(struct wanted *wanted, const char *location)
{
    const char *colon = location ? strrchr(location, ':') : NULL;
    if (!colon || wanted->location_count == LOCATION_LIMIT)
        return;
    char *end;
    uint64_t line = strtoull(colon + 1, &end, 10);
    if (*end || line == 0)
        return;
    const char *path =
        dictionary_keep(&wanted->paths, storage_print("%.*s", (int)(colon - location), location));
    struct wanted_file *file = dictionary_at_pair(&wanted->files, (uintptr_t)path, 0, sizeof *file);
    file->path = path;
    for (uint64_t i = 0; i <= 2 * (uint64_t)LINES_AROUND; i++) {
        bool *is_named =
            storage_check(address_map_add(&file->lines, line - LINES_AROUND + i, sizeof(uint64_t)));
        wanted->location_count += i == LINES_AROUND && !*is_named;
        *is_named |= i == LINES_AROUND;
    }
}

/* In case room runs out. A stack's frames that aren't the program's own get no lines. */
enum rank { TABLE_ROW, SITE, FRAME, RANK_COUNT };

static enum rank rank_of(const json_t *place)
{
    if (json_is_false(json_object_get(place, "own")))
        return RANK_COUNT;
    if (json_object_get(place, "own") || json_object_get(place, "role"))
        return FRAME;
    return json_object_get(place, "stack") ? TABLE_ROW : SITE;
}

static void want_within(struct wanted *wanted, json_t *value, enum rank rank)
{
    if (json_is_object(value) && rank_of(value) == rank)
        want(wanted, json_string_value(json_object_get(value, "location")));
    for (size_t i = 0; i < json_array_size(value); i++)
        want_within(wanted, json_array_get(value, i), rank);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        want_within(wanted, json_object_iter_value(at), rank);
}

static json_t *line_of(const char *start, size_t length)
{
    char line[LINE_LIMIT + TAB_WIDTH + sizeof "..."];
    size_t size = 0;
    size_t done = 0;
    for (; done < length && size < LINE_LIMIT; done++) {
        size_t width = start[done] == '\t' ? TAB_WIDTH - size % TAB_WIDTH : 1;
        memset(line + size, start[done] == '\t' ? ' ' : start[done], width);
        size += width;
    }
    if (done < length) {
        /* A character has up to three bytes after its first. */
        for (int i = 0; i < 3 && (start[done] & 0xc0) == 0x80; i++)
            done--, size--;
        size = (size_t)(stpcpy(line + size, "...") - line);
    }
    char *printable = text_printable(line, size);
    json_t *text = json_string(printable);
    free(printable);
    return text;
}

/* Compilers and Python end a line at LF, CRLF or CR. */
static json_t *excerpts_of(const struct source_file *file, const struct wanted_file *wanted,
                           uint64_t run_start)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *next = file->text;
    if (strncmp(next, byte_order_mark, strlen(byte_order_mark)) == 0)
        next += strlen(byte_order_mark);
    json_t *lines = json_object();
    size_t count = 0;
    while (*next) {
        size_t length = strcspn(next, "\r\n");
        if (address_map_find(&wanted->lines, ++count))
            json_object_set_new(lines, cell_of("%zu", count).text, line_of(next, length));
        next += length;
        next += *next == '\r';
        next += *next == '\n';
    }
    return json_pack("{so sI sb}", "lines", lines, "count", (json_int_t)count, "changed",
                     file->written > run_start);
}

/* A file that isn't under the sysroot may have been mounted into the container from outside. */
static char *find(const struct symbols *symbols, const char *path)
{
    if (symbols->sysroot) {
        const char *folder = *path != '/' && symbols->working_folder ? symbols->working_folder : "";
        char *whole = storage_print("%s/%s", folder, path);
        char *inside = sysroot_resolve(symbols->sysroot, whole);
        free(whole);
        if (inside && access(inside, F_OK) == 0)
            return inside;
        free(inside);
    }
    return storage_print("%s", path);
}

json_t *sources_of(struct analysis *analysis, json_t *document)
{
    struct wanted wanted = {0};
    for (enum rank rank = 0; rank < RANK_COUNT; rank++)
        want_within(&wanted, document, rank);
    uint64_t run_start = analysis_start(analysis);

    json_t *sources = json_object();
    size_t bytes_read = 0;
    FOR_EACH_VALUE (struct wanted_file, each, &wanted.files) {
        if (bytes_read < READ_LIMIT) {
            struct source_file file;
            char *path = find(&analysis->symbols, each->path);
            const char *problem = source_file_read(&file, path);
            json_object_set_new(sources, each->path,
                                problem ? json_pack("{ss}", "problem", problem)
                                        : excerpts_of(&file, each, run_start));
            bytes_read += file.size;
            free(file.text);
            free(path);
        }
        address_map_clear(&each->lines);
    }
    dictionary_clear(&wanted.files);
    dictionary_clear(&wanted.paths);
    return sources;
}
