#include "command/analysis/sites.h"

#include "command/analysis/storage.h"

#include <inttypes.h>
#include <stdlib.h>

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
    frames.site = site_index(&frames);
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

const struct site *sites_find(struct symbols *symbols, struct stack *stack)
{
    static const struct site unknown = {.location = "an unknown site"};
    if (stack->site)
        return stack->site;
    struct frames frames = sites_frames(symbols, stack);
    if (frames.count == 0)
        return &unknown;
    const struct frame *frame = &frames.items[frames.site];
    const struct frame *via = via_of(&frames);
    const char *key[] = {frame->function,
                         frame->function ? frame->location : nameless_location(symbols, &frames),
                         !via            ? NULL
                         : via->function ? via->function
                                         : via->call->module->name};
    struct site *site = dictionary_at(&symbols->sites, (void *)key, sizeof key, sizeof *site);
    *site = (struct site){key[0], key[1], key[2], via && via->role == ROLE_LIBRARY};
    free(frames.items);
    return stack->site = site;
}
