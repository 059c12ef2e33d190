#include "command/analysis/sites.h"

#include "command/analysis/python_frames.h"
#include "command/analysis/storage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OFFSET_LIMIT = 12 };

static bool in_one_module_without_lines(const struct frame *a, const struct frame *b)
{
    return a->call->module == b->call->module && !a->has_line && !b->has_line;
}

/* A statically linked NVIDIA library is part of the program's module, and its internal functions
 * have any name or none. So frames with no line numbers that were reached through one of its public
 * functions get the library's role. */
static void mark_static_libraries(struct frames *frames)
{
    enum role library = ROLE_PROGRAM;
    for (size_t i = frames->count; i-- > 0;) {
        struct frame *frame = &frames->items[i];
        if (library != ROLE_PROGRAM && !in_one_module_without_lines(frame, frame + 1))
            library = ROLE_PROGRAM;
        if (library == ROLE_PROGRAM)
            library = frame->entry_to;
        else if (frame->role == ROLE_PROGRAM)
            frame->role = library;
    }
}

static size_t site_index(const struct frames *frames)
{
    /* With no frame of the program's, as in a library's own thread, the outermost call will do. */
    size_t outermost = 0;
    for (size_t i = 0; i < frames->count; i++) {
        enum role role = frames->items[i].role;
        if (role == ROLE_PROGRAM)
            return i;
        if (role == ROLE_LIBRARY || role == ROLE_RUNTIME)
            outermost = i;
    }
    return outermost;
}

/* Whether a native frame is the user's own, to someone who runs Python. */
static bool is_own_native_line(const struct frame *frame)
{
    return frame->role == ROLE_PROGRAM && frame->has_line &&
           !roles_is_installed_line(frame->call->module->path, frame->location);
}

static size_t innermost_with_role(const struct frames *frames, enum role role)
{
    size_t i = 0;
    while (i < frames->count && frames->items[i].role != role)
        i++;
    return i;
}

/* Where nothing is the program's own, as when the whole job is installed, the frames that come
 * nearest to that become so. */
static size_t choose_python_site(struct frames *frames)
{
    struct frame *end = frames->items + frames->count;
    for (struct frame *frame = frames->items; frame < end; frame++)
        if (frame->role == ROLE_PROGRAM && !frame_is_python(frame) && !is_own_native_line(frame))
            frame->role = ROLE_GLUE;

    static const enum role ranking[] = {ROLE_PROGRAM, ROLE_PACKAGE, ROLE_STRING, ROLE_FRAMEWORK};
    for (size_t i = 0; i < sizeof ranking / sizeof *ranking; i++) {
        size_t site = innermost_with_role(frames, ranking[i]);
        if (site == frames->count)
            continue;
        for (struct frame *frame = frames->items; frame < end; frame++)
            if (frame->role == ranking[i])
                frame->role = ROLE_PROGRAM;
        /* A comprehension or a lambda has a frame of its own, on the line that has called it. */
        while (site + 1 < frames->count && frame_is_python(&frames->items[site]) &&
               frames->items[site + 1].location == frames->items[site].location &&
               frames->items[site].function && strchr(frames->items[site].function, '<'))
            site++;
        return site;
    }
    size_t site = 0;
    while (!frame_is_python(&frames->items[site]))
        site++;
    return site;
}

/* The name of the node of PyTorch's backward pass that the frame runs, such as MmBackward0, with
 * its length; or NULL. */
static const char *backward_function(const struct frame *frame, int *length)
{
    static const char *const starts[] = {"torch::autograd::generated::", "torch::autograd::"};
    /* InputBuffer::add sums the gradients of a tensor that was used more than once. */
    static const char *const ends[] = {"::apply", "_apply_functional", "::add"};
    for (size_t i = 0; frame->function && i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(frame->function, starts[i], strlen(starts[i])) != 0)
            continue;
        const char *name = frame->function + strlen(starts[i]);
        for (size_t j = 0; j < sizeof ends / sizeof *ends; j++) {
            *length = (int)strlen(name) - (int)strlen(ends[j]);
            if (*length > 0 && strcmp(name + *length, ends[j]) == 0)
                return name;
        }
    }
    return NULL;
}

static size_t thread_site_index(const struct frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        if (is_own_native_line(&frames->items[i]))
            return i;
    for (size_t i = 0; i < frames->count; i++)
        if (backward_function(&frames->items[i], &(int){0}))
            return i;
    return site_index(frames);
}

struct frames sites_frames(struct symbols *symbols, const struct stack *stack)
{
    struct frames frames = {0};
    for (size_t i = 0; i < stack->count; i++) {
        struct call *call = stack->calls[i];
        symbols_resolve(symbols, call);
        for (size_t j = 0; j < call->frame_count; j++)
            APPEND(frames.items, frames.count, call->frames[j]);
    }
    mark_static_libraries(&frames);
    if (stack->python_count > 0) {
        python_frames_interleave(&frames, stack);
        frames.site = choose_python_site(&frames);
    } else {
        frames.site = stack->thread ? thread_site_index(&frames) : site_index(&frames);
    }
    return frames;
}

/* In a stripped program, any nameless frame may belong to the static runtime or to Thrust. So the
 * location lists the offsets of all of them, in the form that `cupool where` takes. */
static const char *nameless_location(struct symbols *symbols, const struct frames *frames)
{
    const struct frame *first = &frames->items[frames->site];
    char more[OFFSET_LIMIT * sizeof ",0x0123456789abcdef"] = "";
    char *end = more;
    for (size_t i = 1; i < OFFSET_LIMIT && frames->site + i < frames->count; i++) {
        if (first[i].function || !in_one_module_without_lines(first, &first[i]))
            break;
        end += sprintf(end, ",0x%" PRIx64, first[i].call->offset);
    }
    return dictionary_keep(&symbols->texts, storage_print("%s%s", first->location, more));
}

static const struct frame *via_of(const struct frames *frames)
{
    for (size_t i = frames->site; i-- > 0;) {
        const struct frame *frame = &frames->items[i];
        if (frame->role == ROLE_LIBRARY || frame->role == ROLE_RUNTIME)
            return frame;
    }
    return NULL;
}

static struct site native_site(struct symbols *symbols, const struct frames *frames)
{
    const struct frame *frame = &frames->items[frames->site];
    const struct frame *via = via_of(frames);
    return (struct site){frame->function,
                         frame->function ? frame->location : nameless_location(symbols, frames),
                         !via            ? NULL
                         : via->function ? via->function
                                         : via->call->module->name,
                         via && via->role == ROLE_LIBRARY};
}

static struct site thread_site(struct symbols *symbols, const struct frames *frames,
                               const char *thread)
{
    struct dictionary *texts = &symbols->texts;
    int length;
    const char *backward = backward_function(&frames->items[frames->site], &length);
    /* Between its nodes, the backward pass sums gradients down to their tensors' shapes. */
    if (backward || strncmp(thread, "pt_autograd", strlen("pt_autograd")) == 0)
        return (struct site){
            .function = backward ? dictionary_keep(texts, storage_print("%.*s", length, backward))
                                 : "backward pass",
            .location = dictionary_keep(texts, storage_print("thread %s", thread))};
    struct site site = native_site(symbols, frames);
    site.location = dictionary_keep(texts, storage_print("%s in thread %s", site.location, thread));
    return site;
}

const struct site *sites_find(struct symbols *symbols, struct stack *stack)
{
    static const struct site unknown = {.location = "an unknown site"};
    if (stack->site)
        return stack->site;
    struct frames frames = sites_frames(symbols, stack);
    if (frames.count == 0)
        return &unknown;
    const struct frame *frame = &frames.items[frames.site];
    struct site found = {.function = frame->function, .location = frame->location};
    if (stack->python_count == 0 && !stack->thread)
        found = native_site(symbols, &frames);
    else if (stack->thread && !is_own_native_line(frame))
        found = thread_site(symbols, &frames, stack->thread);

    /* A line of a Python file is one site, though a lambda there may be called from elsewhere. In
     * <stdin> and its like, each piece of code counts its lines anew. */
    bool is_line_of_file = frame_is_python(frame) && found.location[0] != '<';
    const char *key[] = {is_line_of_file ? NULL : found.function, found.location, found.via};
    struct site *site = dictionary_at(&symbols->sites, (void *)key, sizeof key, sizeof *site);
    if (!is_line_of_file || !site->location)
        *site = found;
    free(frames.items);
    return stack->site = site;
}
