#include "command/analysis/flame.h"

#include "command/analysis/python_frames.h"
#include "command/analysis/sites.h"

#include <stdlib.h>

/* A box with less than 1/SMALLEST_PART of the peak is left out, so that a page stays small. */
enum { SMALLEST_PART = 20000 };

struct box {
    struct label {
        struct box *parent;
        const char *name, *location, *role;
    } label;
    struct total amount;
    json_int_t index;
};

static struct box *enter(struct dictionary *boxes, struct label label, struct total amount)
{
    struct box *box = dictionary_at(boxes, &label, sizeof label, sizeof *box);
    box->label = label;
    box->amount.bytes += amount.bytes;
    box->amount.count += amount.count;
    return box;
}

/* The label has no code offset, so that without line numbers all calls from one function share a
 * box. */
static struct label label_of(const struct frame *frame, struct box *parent)
{
    const char *module = frame->call->module      ? frame->call->module->name
                         : frame_is_python(frame) ? "Python"
                                                  : "generated code";
    return (struct label){parent, frame->function ? frame->function : module,
                          frame->has_line ? frame->location : module, "program"};
}

/* From the outermost frame to the site's caller, with the program's frames and packages' only. */
static struct box *enter_callers(struct dictionary *boxes, const struct frames *frames,
                                 struct box *box, struct total amount)
{
    bool in_python = false;
    for (size_t i = frames->count; i-- > frames->site + 1;) {
        const struct frame *frame = &frames->items[i];
        struct label label = label_of(frame, box);
        bool repeats = label.name == box->label.name && label.location == box->label.location;
        if (frame->role == ROLE_PACKAGE)
            label.role = "library";
        if ((frame->role == ROLE_PROGRAM || frame->role == ROLE_PACKAGE) && !repeats)
            box = enter(boxes, label, amount);
        /* Its frames are there only if the trace has no Python ones. */
        if (frame->role == ROLE_INTERPRETER && !in_python)
            box = enter(boxes, (struct label){box, "Python", "", "other"}, amount);
        in_python |= frame->role == ROLE_INTERPRETER;
    }
    return box;
}

/* What the site called in Python: packages, and of a framework only its innermost frame. */
static void enter_callees(struct dictionary *boxes, const struct frames *frames, struct box *box,
                          struct total amount)
{
    size_t innermost = 0;
    while (innermost < frames->site && frames->items[innermost].role != ROLE_FRAMEWORK)
        innermost++;
    for (size_t i = frames->site; i-- > 0;) {
        if (frames->items[i].role != ROLE_PACKAGE && i != innermost)
            continue;
        struct label label = label_of(&frames->items[i], box);
        label.role = "library";
        box = enter(boxes, label, amount);
    }
}

static void add_stack(struct dictionary *boxes, struct symbols *symbols, struct stack *stack,
                      struct box *box, struct total amount)
{
    struct frames frames = sites_frames(symbols, stack);
    const struct site *site = sites_find(symbols, stack);
    if (stack->thread)
        box = enter(boxes, (struct label){box, stack->thread, "a thread", "other"}, amount);
    box = enter_callers(boxes, &frames, box, amount);

    struct label label = {box, site->location, "", "site"};
    if (site->function) {
        bool is_as_frame = frames.count > 0 && frames.items[frames.site].function == site->function;
        label = is_as_frame ? label_of(&frames.items[frames.site], box)
                            : (struct label){box, site->function, site->location, NULL};
        label.role = "site";
    }
    box = enter(boxes, label, amount);
    enter_callees(boxes, &frames, box, amount);
    /* A library call gets a box. The runtime's call gets none, since every stack ends in one. */
    if (site->is_via_library)
        enter(boxes, (struct label){box, site->via, "", "library"}, amount);
    free(frames.items);
}

json_t *flame_of(struct symbols *symbols, const struct profile *profile,
                 const struct memory *memory)
{
    struct dictionary boxes = {0};
    for (const struct tally *tally = memory->tallies; tally; tally = tally->next_of_memory) {
        if (tally->at[MOMENT_PEAK].bytes == 0)
            continue;
        struct box *root =
            enter(&boxes, (struct label){NULL, memory->name, "", "other"}, tally->at[MOMENT_PEAK]);
        add_stack(&boxes, symbols, profile_stack(profile, tally), root, tally->at[MOMENT_PEAK]);
    }

    json_t *list = json_array();
    FOR_EACH_VALUE (struct box, box, &boxes) {
        const struct label *label = &box->label;
        if (box->amount.bytes < memory->peak_bytes / SMALLEST_PART)
            continue;
        box->index = (json_int_t)json_array_size(list);
        json_array_append_new(list,
                              json_pack("[Isssff]", label->parent ? label->parent->index : -1,
                                        label->name, label->location, label->role,
                                        (double)box->amount.bytes, (double)box->amount.count));
    }
    dictionary_clear(&boxes);
    return list;
}
