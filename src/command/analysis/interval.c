#include "command/analysis/interval.h"

#include "command/analysis/text.h"
#include "options/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_a_count(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}

cupool_status interval_parse_bound(const char *flag, char *text, struct bound *bound)
{
    if (!text)
        return CUPOOL_OK;
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';

    *bound = (struct bound){.text = text};
    if (parse_duration(text, &bound->number))
        return CUPOOL_OK;
    const char *colon = strrchr(text, ':');
    bool is_numbered = colon && is_a_count(colon + 1);
    bound->mark_length = is_numbered ? (size_t)(colon - text) : strlen(text);
    bound->number = is_numbered ? strtoull(colon + 1, NULL, 10) : 1;
    if (bound->mark_length > 0 && bound->number > 0)
        return CUPOOL_OK;
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                       "%s \"%s\" is neither a time, such as 90s, nor a mark, such as step:10; "
                       "marks count from 1",
                       flag, text);
}

/* A condensed trace leaves marks out, so a later one of the name will do. */
static void advance(struct bound *bound, uint64_t time, const char *mark, uint64_t number)
{
    if (!bound->text || bound->is_reached)
        return;
    size_t length = bound->mark_length;
    if (mark && strlen(mark) == length && memcmp(mark, bound->text, length) == 0)
        bound->last_mark = number;
    bound->is_reached = (length == 0 ? time : bound->last_mark) >= bound->number;
    bound->reached_at = length == 0 ? bound->number : time;
}

void interval_advance(struct interval *interval, uint64_t time, const char *mark, uint64_t number)
{
    bool had_ended = interval->to.is_reached;
    advance(&interval->from, time, mark, number);
    advance(&interval->to, time, mark, number);
    if (interval->to.is_reached && !had_ended) {
        interval->ends++;
        interval->end_time = interval->to.reached_at;
    }
}

bool interval_is_open(const struct interval *interval)
{
    return interval_is_chosen(interval) && !interval->to.is_reached &&
           (!interval->from.text || interval->from.is_reached);
}

void interval_note_allocation(struct interval *interval, uint64_t time)
{
    if (!interval_is_open(interval))
        return;
    interval->ends++;
    interval->end_time = time;
}

cupool_status interval_check(const struct interval *interval, const char *path, uint64_t duration)
{
    const struct bound *from = &interval->from;
    const struct bound *to = &interval->to;
    const struct bound *missing = from->mark_length > 0 && !from->is_reached ? from
                                  : to->mark_length > 0 && !to->is_reached   ? to
                                                                             : NULL;
    if (missing && missing->last_mark > 0)
        return cupool_fail(
            CUPOOL_ERROR_INVALID_ARGUMENT, "%s ends after mark %.*s:%" PRIu64 ", before %s", path,
            (int)missing->mark_length, missing->text, missing->last_mark, missing->text);
    if (missing)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "%s has no mark \"%s\", and that is no time such as 90s", path,
                           missing->text);
    if (from->text && !from->is_reached)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "%s ends after %s, before --from %s",
                           path, text_time(duration).text, from->text);
    if (from->text && to->is_reached && to->reached_at < from->reached_at)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "in %s, --to %s comes before --from %s",
                           path, to->text, from->text);
    return CUPOOL_OK;
}
