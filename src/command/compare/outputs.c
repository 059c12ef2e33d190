#include "command/compare/outputs.h"

#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "command/compare/lines.h"
#include "os/units.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_SHOWN = 200 };

struct reader {
    FILE *file; /* NULL past the end */
    int error;
    char *buffer;
    size_t capacity;
    struct line line;
};

static struct reader open_reader(const char *path)
{
    FILE *file = fopen(path, "re");
    return (struct reader){.file = file, .error = file ? 0 : errno};
}

static void close_reader(struct reader *reader)
{
    if (reader->file)
        fclose(reader->file);
    free(reader->buffer);
    *reader = (struct reader){.error = reader->error};
}

static bool advance(struct reader *reader)
{
    if (!reader->file)
        return false;
    /* Given a pointer into `reader`, clang's analyzer would lose track of the file. */
    char *buffer = reader->buffer;
    size_t capacity = reader->capacity;
    ssize_t length = getline(&buffer, &capacity, reader->file);
    reader->buffer = buffer;
    reader->capacity = capacity;
    if (length > 0) {
        reader->line = (struct line){buffer, (size_t)length};
        return true;
    }
    reader->error = feof(reader->file) ? 0 : errno;
    close_reader(reader);
    return false;
}

static bool differ_only_in_numbers(struct line a, struct line b)
{
    return lines_mark_numbers(a, b, NULL);
}

/* False if either can't be read. */
static bool all_lines_are(bool (*alike)(struct line, struct line), const char *one,
                          const char *other)
{
    struct reader a = open_reader(one);
    struct reader b = open_reader(other);
    bool holds = true;
    while (holds && advance(&a) + advance(&b) > 0)
        holds = alike(a.line, b.line);
    close_reader(&a);
    close_reader(&b);
    return holds && !a.error && !b.error;
}

void outputs_add(struct outputs *outputs, struct output file)
{
    if (outputs->reference && all_lines_are(lines_are_equal, outputs->reference, file.path)) {
        unlink(file.path);
        free(file.path);
        return;
    }
    if (!outputs->reference && file.side == SIDE_BARE && !file.is_warm_up)
        outputs->reference = file.path;
    APPEND(outputs->files, outputs->count, file);
}

static char *shown(struct line line)
{
    if (!line.bytes)
        return NULL;
    size_t length = line.length - (line.bytes[line.length - 1] == '\n');
    return text_printable(line.bytes, smaller(length, LONGEST_SHOWN));
}

/* What one side's runs have made of the current line: the worst match, and a line that has it. */
struct outcome {
    enum match match;
    struct line line;
};

static void worsen(struct outcome *outcome, enum match match, struct line line)
{
    if (match > outcome->match)
        *outcome = (struct outcome){match, line};
}

static void record(struct outputs *outputs, enum side side, struct line expected,
                   struct outcome outcome)
{
    struct difference *difference = &outputs->differences[side];
    if (outcome.match > outputs->matches[side]) {
        outputs->matches[side] = outcome.match;
        free(difference->expected);
        free(difference->found);
        *difference = (struct difference){0, outputs->lines, shown(expected), shown(outcome.line)};
    }
    difference->count += outcome.match != MATCH_SAME && outcome.match == outputs->matches[side];
}

static void compare_line(struct outputs *outputs, const struct reader *readers,
                         struct line expected)
{
    struct outcome outcomes[SIDE_COUNT] = {0};
    bool *varies = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *file = &outputs->files[i];
        struct line line = readers[i].line;
        if (file->side != SIDE_BARE || (file->is_warm_up && outputs->warm_up_is_left_out) ||
            lines_are_equal(expected, line))
            continue;
        varies = varies ? varies : storage_zeroed(expected.length + 1, sizeof *varies);
        bool in_numbers = lines_mark_numbers(expected, line, varies);
        worsen(&outcomes[SIDE_BARE], in_numbers ? MATCH_BUT_NUMBERS : MATCH_UNKNOWN, line);
    }
    for (size_t i = 0; i < outputs->count; i++) {
        enum side side = outputs->files[i].side;
        struct line line = readers[i].line;
        if (side == SIDE_BARE || lines_are_equal(expected, line))
            continue;
        bool in_numbers = varies && lines_match(expected, line, varies);
        worsen(&outcomes[side], in_numbers ? MATCH_BUT_NUMBERS : MATCH_DIFFERENT, line);
    }
    free(varies);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        record(outputs, side, expected, outcomes[side]);
}

cupool_status outputs_compare(struct outputs *outputs, size_t rounds)
{
    struct reader *readers = storage_zeroed(outputs->count, sizeof *readers);
    const struct reader *reference = readers;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *file = &outputs->files[i];
        if (file->path == outputs->reference)
            reference = &readers[i];
        /* After a single round, nothing else can show whether the bare runs agree. */
        if (file->is_warm_up && rounds > 1)
            outputs->warm_up_is_left_out =
                !all_lines_are(differ_only_in_numbers, outputs->reference, file->path);
        if (!file->is_warm_up || !outputs->warm_up_is_left_out)
            readers[i] = open_reader(file->path);
    }
    for (;;) {
        bool any = false;
        for (size_t i = 0; i < outputs->count; i++)
            any |= advance(&readers[i]);
        if (!any)
            break;
        outputs->lines++;
        compare_line(outputs, readers, reference->line);
    }
    /* With no steady reference, a difference proves nothing, and nor does a chance match. */
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (outputs->matches[SIDE_BARE] == MATCH_UNKNOWN)
            outputs->matches[side] = MATCH_UNKNOWN;

    cupool_status status = CUPOOL_OK;
    for (size_t i = 0; i < outputs->count; i++)
        if (readers[i].error)
            status = cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", outputs->files[i].path,
                                 strerror(readers[i].error));
    free(readers);
    return status;
}

void outputs_release(struct outputs *outputs, bool keep_files)
{
    for (size_t i = 0; i < outputs->count; i++) {
        if (!keep_files)
            unlink(outputs->files[i].path);
        free(outputs->files[i].path);
    }
    free(outputs->files);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        free(outputs->differences[side].expected);
        free(outputs->differences[side].found);
    }
}
