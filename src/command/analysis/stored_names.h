/* Functions and lines that have been stored in a trace, so that it reads without the job's files.
 *
 * A trace may come from anyone, so texts and counts are bounded as they are read. Functions are
 * stored as they are shown: a short symbol can keep the demangler busy without end. */
#pragma once

#include "command/analysis/dictionary.h"
#include "command/reader/reader.h"

/* Starts a function that isn't NVIDIA's, though only its mangled name would show that. */
#define OWN_FUNCTION_MARK "::"

/* What a file says about one frame. */
struct named_line {
    const char *function; /* printable, or NULL */
    const char *file;     /* the whole path, in any encoding, or NULL */
    uint64_t line;
};

struct stored_call {
    struct named_line *lines; /* innermost first */
    size_t count;
};

enum { STORED_NOTE_LIMIT = 2 };

struct stored_file {
    const char *notes[STORED_NOTE_LIMIT]; /* printable, or NULL */
    struct dictionary calls;
};

/* Zeroed, it is empty. Its files and texts last until it is cleared. */
struct stored_names {
    struct dictionary files, texts;
    struct dictionary latest; /* of the files, by path and build ID */
    struct stored_file *last;
};

/* Takes a RECORD_STORED_FILE or a RECORD_STORED_LINE. A file hides any earlier one of its path and
 * build ID. */
void stored_names_add(struct stored_names *names, const struct trace_record *record);

/* Hides all the files so far, since one trace's names are not another's. */
void stored_names_hide(struct stored_names *names);

/* NULL if there is none. */
struct stored_file *stored_names_file(struct stored_names *names, struct trace_text path,
                                      struct trace_text build_id);

/* Its count is 0 if the file doesn't have it. */
const struct stored_call *stored_names_call(struct stored_file *file, uint64_t offset);

void stored_names_clear(struct stored_names *names);
