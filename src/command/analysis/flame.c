#include "command/analysis/flame.h"

#include "command/analysis/python_frames.h"
#include "command/analysis/sites.h"

#include <stdlib.h>

/* A way down the tree. */
struct walk {
    struct dictionary *boxes;
    bool may_add, is_lost;
    const struct box *box;
};

static void enter(struct walk *walk, struct label label)
{
    if (walk->is_lost)
        return;
    label.parent = walk->box;
    struct box *box = walk->may_add ? dictionary_at(walk->boxes, &label, sizeof label, sizeof *box)
                                    : dictionary_find(walk->boxes, &label, sizeof label);
    if (box && box->number == 0)
        *box = (struct box){label, dictionary_count(walk->boxes)};
    walk->box = box;
    walk->is_lost = !box;
}

/* The label has no code offset, so that without line numbers all calls from one function share a
 * box. */
static struct label label_of(const struct frame *frame, const char *role)
{
    const char *module = frame->call->module      ? frame->call->module->name
                         : frame_is_python(frame) ? "Python"
                                                  : "generated code";
    return (struct label){NULL, frame->function ? frame->function : module,
                          frame->has_line ? frame->location : module, role};
}

/* From the outermost frame to the site's caller, with the program's frames and packages' only. */
static void enter_callers(struct walk *walk, const struct frames *frames)
{
    bool in_python = false;
    for (size_t i = frames->count; i-- > frames->site + 1;) {
        const struct frame *frame = &frames->items[i];
        struct label label = label_of(frame, frame->role == ROLE_PACKAGE ? "library" : "program");
        bool repeats = walk->box && label.name == walk->box->label.name &&
                       label.location == walk->box->label.location;
        if ((frame->role == ROLE_PROGRAM || frame->role == ROLE_PACKAGE) && !repeats)
            enter(walk, label);
        /* Its frames are there only if the trace has no Python ones. */
        if (frame->role == ROLE_INTERPRETER && !in_python)
            enter(walk, (struct label){NULL, "Python", "", "other"});
        in_python |= frame->role == ROLE_INTERPRETER;
    }
}

static struct label site_label(const struct site *site, const struct frames *frames)
{
    if (!site->function)
        return (struct label){NULL, site->location, "", "site"};
    if (frames->count > 0 && frames->items[frames->site].function == site->function)
        return label_of(&frames->items[frames->site], "site");
    return (struct label){NULL, site->function, site->location, "site"};
}

/* What the site called in Python: packages, and of a framework only its innermost frame. */
static void enter_callees(struct walk *walk, const struct frames *frames)
{
    size_t innermost = 0;
    while (innermost < frames->site && frames->items[innermost].role != ROLE_FRAMEWORK)
        innermost++;
    for (size_t i = frames->site; i-- > 0;)
        if (frames->items[i].role == ROLE_PACKAGE || i == innermost)
            enter(walk, label_of(&frames->items[i], "library"));
}

const struct box *flame_box(struct dictionary *boxes, struct symbols *symbols, struct stack *stack,
                            bool may_add)
{
    struct walk walk = {.boxes = boxes, .may_add = may_add};
    struct frames frames = sites_frames(symbols, stack);
    const struct site *site = sites_find(symbols, stack);
    if (stack->thread)
        enter(&walk, (struct label){NULL, stack->thread, "a thread", "other"});
    enter_callers(&walk, &frames);
    enter(&walk, site_label(site, &frames));
    enter_callees(&walk, &frames);
    /* A library call gets a box. The runtime's call gets none, since every stack ends in one. */
    if (site->is_via_library)
        enter(&walk, (struct label){NULL, site->via, "", "library"});
    free(frames.items);
    return walk.box;
}
