#include "command/analysis/python_frames.h"

#include "command/analysis/storage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTION_LIMIT = 160, FILE_LIMIT = 1024 };

struct python_call {
    struct call call;
    struct frame frame;
    const char *file;
    bool is_entry, may_be_launcher;
};

/* Every line repeats its file's name, so a long one keeps only its end. */
static const char *shortened(struct symbols *symbols, const char *text, size_t limit)
{
    size_t length = strlen(text);
    if (length <= limit)
        return text;
    const char *rest = text + length - limit;
    while ((*rest & 0xc0) == 0x80) /* within a character */
        rest++;
    return dictionary_keep(&symbols->texts, storage_print("...%s", rest));
}

static const char *shown_path(struct symbols *symbols, const char *path)
{
    path = symbols_relative_path(symbols, path);
    /* `python ./job.py` leaves the dot in the absolute path. */
    return strncmp(path, "./", 2) == 0 ? path + 2 : path;
}

struct call *python_frames_call(struct symbols *symbols, const char *function, const char *file,
                                uint64_t line, bool is_entry)
{
    /* Not among the symbols' calls, which own their frames. No site has a key of this size. */
    const uint64_t key[] = {(uintptr_t)function, (uintptr_t)file, line, is_entry};
    struct python_call *python = dictionary_at(&symbols->sites, key, sizeof key, sizeof *python);
    if (python->call.frames)
        return &python->call;

    function = shortened(symbols, function, FUNCTION_LIMIT);
    file = shortened(symbols, file, FILE_LIMIT);
    const char *shown = *file ? shown_path(symbols, file) : "an unknown file";
    char *location = line ? storage_print("%s:%" PRIu64, shown, line) : storage_print("%s", shown);
    *python = (struct python_call){.call = {.frames = &python->frame, .frame_count = 1},
                                   .frame = {.function = *function ? function : NULL,
                                             .location = dictionary_keep(&symbols->texts, location),
                                             .has_line = true,
                                             .role = roles_of_python_file(file),
                                             .call = &python->call},
                                   .file = file,
                                   .is_entry = is_entry,
                                   .may_be_launcher = roles_may_be_launcher(function, file, line)};
    return &python->call;
}

static const struct python_call *python_at(const struct stack *stack, size_t index)
{
    return (const struct python_call *)stack->calls[stack->count + index];
}

/* Whether the frame only starts a program that is installed: as a console script, or as the
 * `python -c` of a process that multiprocessing has spawned. */
static bool is_launcher(const struct stack *stack, size_t index)
{
    const struct python_call *python = python_at(stack, index);
    if (index == 0)
        return false;
    const struct python_call *callee = python_at(stack, index - 1);
    if (python->frame.role == ROLE_STRING)
        return index == stack->python_count - 1 && strstr(callee->file, "/multiprocessing/");
    return python->may_be_launcher && callee->file != python->file;
}

/* Code from `python -c` and code from exec() have the same file name. It is the program's if the
 * stack begins in it, apart from the standard library's start of a thread. */
static bool begins_in_a_string(const struct stack *stack)
{
    for (size_t i = stack->python_count; i-- > 0;) {
        enum role role = python_at(stack, i)->frame.role;
        if (role != ROLE_GLUE)
            return role == ROLE_STRING && !is_launcher(stack, i);
    }
    return false;
}

struct merger {
    const struct stack *stack;
    bool strings_are_own;
    size_t taken; /* of the Python frames */
    struct frames frames;
};

/* Takes the Python frames that one call of the interpreter's loop is running. */
static void take_group(struct merger *merger)
{
    while (merger->taken < merger->stack->python_count) {
        const struct python_call *python = python_at(merger->stack, merger->taken);
        struct frame frame = python->frame;
        if (is_launcher(merger->stack, merger->taken++))
            frame.role = ROLE_GLUE;
        else if (frame.role == ROLE_STRING && merger->strings_are_own)
            frame.role = ROLE_PROGRAM;
        APPEND(merger->frames.items, merger->frames.count, frame);
        if (python->is_entry)
            return;
    }
}

static void take_rest(struct merger *merger)
{
    while (merger->taken < merger->stack->python_count)
        take_group(merger);
}

static bool is_loop(const struct frame *frame)
{
    return frame->function && strcmp(frame->function, "_PyEval_EvalFrameDefault") == 0;
}

/* How many calls of the loop have no symbol. In a stack that was cut short, most of the groups that
 * are left over belong to the part that is missing, so any symbol of the loop is trusted. */
static size_t count_nameless_loops(const struct frames *native, const struct stack *stack)
{
    size_t groups = 0;
    size_t loops = 0;
    for (size_t i = 0; i < stack->python_count; i++)
        groups += python_at(stack, i)->is_entry;
    for (size_t i = 0; i < native->count; i++)
        loops += is_loop(&native->items[i]);
    return loops >= groups || (loops > 0 && stack->count == TRACE_FRAME_LIMIT) ? 0 : groups - loops;
}

/* An interpreter that is linked into a program has no module of its own to be known by. */
static void mark_embedded_interpreter(struct frames *native)
{
    const struct module *module = NULL;
    for (size_t i = 0; i < native->count; i++)
        if (is_loop(&native->items[i]))
            module = native->items[i].call->module;
    for (struct frame *frame = native->items; frame < native->items + native->count; frame++)
        if (frame->role == ROLE_PROGRAM && frame->call->module == module &&
            roles_is_interpreters_line(frame->location))
            frame->role = ROLE_INTERPRETER;
}

/* Each group goes where its loop is. Where loops have no symbol, each run of the interpreter's
 * frames that may hide one gets a group, and the outermost run gets the rest. */
void python_frames_interleave(struct frames *frames, const struct stack *stack)
{
    struct merger merger = {.stack = stack, .strings_are_own = begins_in_a_string(stack)};
    size_t nameless_loops = count_nameless_loops(frames, stack);
    size_t outermost = SIZE_MAX;
    if (frames->count > 0)
        mark_embedded_interpreter(frames);
    for (size_t i = 0; i < frames->count && stack->count < TRACE_FRAME_LIMIT; i++)
        if (frames->items[i].role == ROLE_INTERPRETER)
            outermost = i;

    bool has_loop = false;
    bool has_nameless = false;
    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        if (frame->role != ROLE_INTERPRETER) {
            APPEND(merger.frames.items, merger.frames.count, *frame);
            has_loop = has_nameless = false;
            continue;
        }
        has_loop |= is_loop(frame);
        has_nameless |= !frame->function;
        bool ends_run = i + 1 == frames->count || frame[1].role != ROLE_INTERPRETER;
        bool hides_loop = ends_run && !has_loop && has_nameless && nameless_loops > 0;
        nameless_loops -= hides_loop;
        if (i == outermost)
            take_rest(&merger);
        else if (is_loop(frame) || hides_loop)
            take_group(&merger);
    }
    take_rest(&merger);
    free(frames->items);
    *frames = merger.frames;
}
