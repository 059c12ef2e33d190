#include "command/analysis/flame.h"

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
    const char *module = frame->call->module ? frame->call->module->name : "generated code";
    return (struct label){parent, frame->function ? frame->function : module,
                          frame->has_line ? frame->location : module, "program"};
}

/* From the outermost frame to the site, with the program's frames only. */
static void add_stack(struct dictionary *boxes, struct symbols *symbols, struct stack *stack,
                      struct box *box, struct total amount)
{
    struct frames frames = sites_frames(symbols, stack);
    const struct site *site = sites_find(symbols, stack);
    bool in_python = false;
    for (size_t i = frames.count; i-- > frames.site + 1;) {
        const struct frame *frame = &frames.items[i];
        struct label label = label_of(frame, box);
        bool repeats = label.name == box->label.name && label.location == box->label.location;
        if (frame->role == ROLE_PROGRAM && !repeats)
            box = enter(boxes, label, amount);
        if (frame->role == ROLE_INTERPRETER && !in_python)
            box = enter(boxes, (struct label){box, "Python", "", "other"}, amount);
        in_python |= frame->role == ROLE_INTERPRETER;
    }

    struct label label = {box, site->location, "", "site"};
    if (site->function) {
        label = label_of(&frames.items[frames.site], box);
        label.role = "site";
    }
    box = enter(boxes, label, amount);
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
