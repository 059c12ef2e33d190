/* The part of a trace that --from and --to choose. Zeroed, it chooses none. */
#pragma once

#include "cupool/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A time since the trace began, or the nth mark of a name. */
struct bound {
    const char *text;   /* as it was given, or NULL */
    size_t mark_length; /* the name is at the start of the text; 0 for a time */
    uint64_t number;    /* nanoseconds, or n */
    uint64_t last_mark; /* of that name, so far */
    bool is_reached;
    uint64_t reached_at;
};

struct interval {
    struct bound from, to;
    uint64_t ends; /* how often its end has moved on */
    uint64_t end_time;
};

/* Takes `10s`, `step` or `step:10`, or NULL for no bound. It trims the text, which the caller
 * keeps. */
cupool_status interval_parse_bound(const char *flag, char *text, struct bound *bound);

static inline bool interval_is_chosen(const struct interval *interval)
{
    return interval->from.text || interval->to.text;
}

/* Comes before each event is counted. `mark` is NULL for an event that is no mark. */
void interval_advance(struct interval *interval, uint64_t time, const char *mark, uint64_t number);

/* Whether an allocation would be within it now. */
bool interval_is_open(const struct interval *interval);

/* Until its end has been reached, it ends at the latest allocation, so that what a job frees as it
 * shuts down is still live. */
void interval_note_allocation(struct interval *interval, uint64_t time);

/* After the last event, it fails unless the trace had such an interval. */
cupool_status interval_check(const struct interval *interval, const char *path, uint64_t duration);
