#include "command/compare/printouts.h"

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

/* False if either can't be read. */
static bool files_are_equal(const char *one, const char *other)
{
    struct reader a = open_reader(one);
    struct reader b = open_reader(other);
    bool holds = true;
    while (holds && advance(&a) + advance(&b) > 0)
        holds = lines_are_equal(a.line, b.line);
    close_reader(&a);
    close_reader(&b);
    return holds && !a.error && !b.error;
}

void printouts_add(struct printouts *printouts, struct printout file)
{
    if (printouts->reference && files_are_equal(printouts->reference, file.path)) {
        unlink(file.path);
        free(file.path);
        return;
    }
    if (!printouts->reference && file.side == SIDE_BARE && !file.is_warm_up)
        printouts->reference = file.path;
    APPEND(printouts->files, printouts->count, file);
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

static void record(struct printouts *printouts, enum side side, struct line expected,
                   struct outcome outcome)
{
    struct difference *difference = &printouts->differences[side];
    if (outcome.match > printouts->matches[side]) {
        printouts->matches[side] = outcome.match;
        free(difference->expected);
        free(difference->found);
        *difference =
            (struct difference){0, printouts->lines, shown(expected), shown(outcome.line)};
    }
    difference->count += outcome.match != MATCH_SAME && outcome.match == printouts->matches[side];
}

static void keep_varying_line(struct printouts *printouts, struct line expected,
                              const struct outcome outcomes[SIDE_COUNT])
{
    struct varying_line *kept = &printouts->varying[printouts->varying_count++];
    kept->expected = shown(expected);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        kept->found[side] = shown(outcomes[side].line);
}

/* The warm-up may fill caches and say so. But after a single round, nothing else can show whether
 * the bare runs agree. */
static bool is_compared(const struct printout *file, size_t rounds)
{
    return !file->is_warm_up || rounds == 1;
}

static void compare_line(struct printouts *printouts, const struct reader *readers,
                         struct line expected, size_t rounds)
{
    struct outcome outcomes[SIDE_COUNT] = {0};
    bool *varies = NULL;
    for (size_t i = 0; i < printouts->count; i++) {
        const struct printout *file = &printouts->files[i];
        struct line line = readers[i].line;
        if (file->side != SIDE_BARE || !is_compared(file, rounds) ||
            lines_are_equal(expected, line))
            continue;
        varies = varies ? varies : storage_zeroed(expected.length + 1, sizeof *varies);
        bool in_numbers = lines_mark_numbers(expected, line, varies);
        worsen(&outcomes[SIDE_BARE], in_numbers ? MATCH_BUT_NUMBERS : MATCH_UNKNOWN, line);
    }
    for (size_t i = 0; i < printouts->count; i++) {
        enum side side = printouts->files[i].side;
        struct line line = readers[i].line;
        if (side == SIDE_BARE || lines_are_equal(expected, line))
            continue;
        bool in_numbers = varies && lines_match(expected, line, varies);
        worsen(&outcomes[side], in_numbers ? MATCH_BUT_NUMBERS : MATCH_DIFFERENT, line);
    }
    free(varies);
    if (outcomes[SIDE_BARE].match == MATCH_BUT_NUMBERS &&
        printouts->varying_count < MOST_VARYING_LINES)
        keep_varying_line(printouts, expected, outcomes);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        record(printouts, side, expected, outcomes[side]);
}

static void forget_comparison(struct printouts *printouts)
{
    for (size_t i = 0; i < printouts->varying_count; i++) {
        free(printouts->varying[i].expected);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            free(printouts->varying[i].found[side]);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        free(printouts->differences[side].expected);
        free(printouts->differences[side].found);
    }
    *printouts = (struct printouts){
        .files = printouts->files, .count = printouts->count, .reference = printouts->reference};
}

/* With no steady reference, a difference proves nothing, and nor does a chance match. */
static void doubt_what_can_not_be_checked(struct printouts *printouts)
{
    enum match *matches = printouts->matches;
    bool is_unsteady = matches[SIDE_BARE] == MATCH_UNKNOWN;
    bool has_too_many = printouts->differences[SIDE_BARE].count > MOST_VARYING_LINES;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (is_unsteady || (has_too_many && matches[side] != MATCH_DIFFERENT))
            matches[side] = MATCH_UNKNOWN;
}

cupool_status printouts_compare(struct printouts *printouts, size_t rounds)
{
    forget_comparison(printouts);
    struct reader *readers = storage_zeroed(printouts->count, sizeof *readers);
    const struct reader *reference = readers;
    for (size_t i = 0; i < printouts->count; i++) {
        const struct printout *file = &printouts->files[i];
        if (file->path == printouts->reference)
            reference = &readers[i];
        if (is_compared(file, rounds))
            readers[i] = open_reader(file->path);
    }
    for (;;) {
        bool any = false;
        for (size_t i = 0; i < printouts->count; i++)
            any |= advance(&readers[i]);
        if (!any)
            break;
        printouts->lines++;
        compare_line(printouts, readers, reference->line, rounds);
    }
    doubt_what_can_not_be_checked(printouts);

    cupool_status status = CUPOOL_OK;
    for (size_t i = 0; i < printouts->count; i++)
        if (readers[i].error)
            status = cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", printouts->files[i].path,
                                 strerror(readers[i].error));
    free(readers);
    return status;
}

void printouts_release(struct printouts *printouts, bool keep_files)
{
    for (size_t i = 0; i < printouts->count; i++) {
        if (!keep_files)
            unlink(printouts->files[i].path);
        free(printouts->files[i].path);
    }
    free(printouts->files);
    forget_comparison(printouts);
}
