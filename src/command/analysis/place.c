#include "command/analysis/place.h"

#include "command/analysis/sites.h"

#include <stdlib.h>

json_t *place_of(struct symbols *symbols, struct stack *stack)
{
    json_t *list = json_array();
    struct frames frames = sites_frames(symbols, stack);
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame *frame = &frames.items[i];
        json_array_append_new(list,
                              json_pack("{ss* ss sb}", "function", frame->function, "location",
                                        frame->location, "own", frame->role == ROLE_PROGRAM));
    }
    if (frames.count > 0)
        symbols_advise(symbols, &frames.items[frames.site]);
    free(frames.items);
    const struct site *site = sites_find(symbols, stack);
    return json_pack("{ss* ss ss* so}", "function", site->function, "location", site->location,
                     "via", site->via, "stack", list);
}
