#include "command/analysis/findings.h"

#include "command/analysis/place.h"
#include "command/analysis/text.h"

#include <inttypes.h>

const char *findings_bug_name(uint64_t bug)
{
    static const char *const names[] = {[BUG_OVERRUN] = "Write past the end",
                                        [BUG_WRITE_AFTER_FREE] = "Write after free",
                                        [BUG_DOUBLE_FREE] = "Double free"};
    return bug < sizeof names / sizeof *names ? names[bug] : "Misuse";
}

static json_t *title_of(const struct profile *profile, const struct finding *finding)
{
    const struct trace_event *event = &finding->event;
    char offset[48] = "";
    char repeats[80] = "";
    if (event->detail != BUG_DOUBLE_FREE)
        snprintf(offset, sizeof offset, ", at offset %" PRIu64, event->offset);
    if (finding->count > 1)
        snprintf(repeats, sizeof repeats, " (the first of %s)", text_count(finding->count).text);
    return json_sprintf("%s of a block of %" PRIu64 " byte%s (%s, 0x%" PRIx64 ")%s%s",
                        findings_bug_name(event->detail), event->size, event->size == 1 ? "" : "s",
                        profile_memory(profile, event->pool)->name, event->address, offset,
                        repeats);
}

static void add_place(json_t *places, struct symbols *symbols, const char *label,
                      struct stack *stack)
{
    json_t *place = place_of(symbols, stack);
    json_object_set_new(place, "label", json_string(label));
    json_array_append_new(places, place);
}

json_t *findings_of(struct analysis *analysis, struct profile *profile)
{
    json_t *list = json_array();
    struct symbols *symbols = &analysis->symbols;
    FOR_EACH_VALUE (struct finding, finding, &profile->findings) {
        if (json_array_size(list) == analysis->top) {
            size_t rest = dictionary_count(&profile->findings) - analysis->top;
            json_t *title = json_sprintf("And %s, which a larger --top shows",
                                         text_plural(rest, "more finding").text);
            json_array_append_new(list, json_pack("{so s[]}", "title", title, "places"));
            break;
        }
        const struct trace_event *event = &finding->event;
        json_t *places = json_array();
        add_place(places, symbols, "allocated", &profile->stacks[event->stack]);
        if (event->free_stack)
            add_place(places, symbols, "freed", &profile->stacks[event->free_stack]);
        if (event->finder_stack)
            add_place(places, symbols, event->detail == BUG_DOUBLE_FREE ? "again" : "found",
                      &profile->stacks[event->finder_stack]);
        json_array_append_new(
            list, json_pack("{so so}", "title", title_of(profile, finding), "places", places));
    }
    return list;
}
