/* From return addresses to frames with names and lines. A file is opened, and an address looked up,
 * only when something is to be shown, and once for all the traces.
 *
 * Names that a trace has stored come before the file's. They make a module of their own, so they
 * never change a call that another trace has. */
#pragma once

#include "command/analysis/debug_info.h"
#include "command/analysis/dictionary.h"
#include "command/analysis/roles.h"
#include "command/analysis/stored_names.h"
#include "command/reader/reader.h"

/* Its texts are printable, and equal ones have equal addresses. */
struct frame {
    const char *function; /* NULL without a symbol */
    const char *location; /* file:line, or else module+offset */
    bool has_line;
    enum role role;
    enum role entry_to; /* the NVIDIA library that begins here, if that isn't ROLE_PROGRAM */
    const struct call *call;
};

struct module {
    const char *name; /* printable, with no folder */
    char *path;
    struct trace_text build_id;
    uint64_t first_run; /* the start of the earliest trace that has it */
    bool any_build, was_tried, is_missing, lacks_an_offset;
    struct stored_file *stored; /* or NULL */
    struct binary *binary;
    const char *open_error; /* why there is no binary */
    const char *shown_path; /* printable, and under the sysroot if there is one */

    /* Notes for the user, or NULL. No two modules have the same one. */
    const char *problem;       /* the file is unusable, or may be the wrong one */
    const char *debug_problem; /* its debug information can't be read, or only in part */
    const char *advice;        /* to build it with -g; of no use beside either of those */
};

/* A return address. Inlining gives it several frames, innermost first. */
struct call {
    struct module *module; /* NULL for generated code */
    uint64_t offset;
    struct frame *frames;
    size_t frame_count;
};

/* Zeroed, it is ready. */
struct symbols {
    const char *sysroot;
    char *working_folder;
    struct dictionary modules, calls, sites, texts, notes;
    struct stored_names stored;
    bool has_suggested_packing;
};

/* With no `build_id`, whatever file is at the path will do. */
struct module *symbols_module(struct symbols *symbols, struct trace_text path,
                              const struct trace_text *build_id);
struct call *symbols_call(struct symbols *symbols, struct module *module, uint64_t offset);

/* Gives the call its frames. */
void symbols_resolve(struct symbols *symbols, struct call *call);

/* Call it with the frame of each site that is shown. */
void symbols_advise(struct symbols *symbols, const struct frame *site);

/* Fills `lines` from the module's file, innermost first, and returns how many there are: at least
 * one. */
size_t symbols_look_up(struct symbols *symbols, struct module *module, uint64_t offset,
                       struct named_line lines[INLINE_LIMIT]);

/* Opens the module's file, and starts its notes anew, as if its only trace were one that began at
 * `start`. Returns false if the file can't be used. */
bool symbols_open_for_trace(struct symbols *symbols, struct module *module, uint64_t start);

/* The part of the path below the working folder, or else all of it. */
const char *symbols_relative_path(struct symbols *symbols, const char *path);

void symbols_clear(struct symbols *symbols);
