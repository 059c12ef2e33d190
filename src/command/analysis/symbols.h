/* From return addresses to frames with names and lines. A file is opened, and an address looked up,
 * only when something is to be shown, and once for all the traces. */
#pragma once

#include "command/analysis/dictionary.h"
#include "command/analysis/roles.h"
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
    bool any_build, was_tried, lacks_an_offset;
    struct binary *binary;
    const char *shown_path; /* printable, and under the sysroot if there is one */

    /* Notes for the user, or NULL. */
    const char *problem;       /* the file is unusable, or may be the wrong one */
    const char *debug_problem; /* its debug information can't be read, or only in part */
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
    struct dictionary modules, calls, sites, texts;
};

/* With no `build_id`, whatever file is at the path will do. */
struct module *symbols_module(struct symbols *symbols, struct trace_text path,
                              const struct trace_text *build_id);
struct call *symbols_call(struct symbols *symbols, struct module *module, uint64_t offset);

/* Gives the call its frames. */
void symbols_resolve(struct symbols *symbols, struct call *call);

void symbols_clear(struct symbols *symbols);
