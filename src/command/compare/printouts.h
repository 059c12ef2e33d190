/* Keeps the standard output of each run, and compares them all, line by line.
 *
 * The first timed bare run is the reference. The other bare runs show which of its numbers vary by
 * themselves, as timings do. A run with cupool may differ in those numbers, and in nothing else.
 * Only the user can tell those from results, so there must be few enough of them to show. */
#pragma once

#include "command/compare/evidence.h"
#include "cupool/status.h"

/* The lines in which a side's outputs are not the reference's. */
struct difference {
    size_t count;
    size_t first; /* counted from 1 */
    /* That line in the reference and in this side, made printable; NULL past an output's end. */
    char *expected, *found;
};

enum { MOST_VARYING_LINES = 5 };

/* A line whose numbers vary among the bare runs. */
struct varying_line {
    char *expected;
    char *found[SIDE_COUNT]; /* NULL for a side that has only the expected one */
};

struct printout {
    char *path;
    enum side side;
    bool is_warm_up;
};

/* Start with a zeroed one. */
struct printouts {
    struct printout *files;
    size_t count;
    const char *reference; /* its path */

    /* From printouts_compare. */
    size_t lines; /* of the longest output */
    enum match matches[SIDE_COUNT];
    struct difference differences[SIDE_COUNT]; /* of the kind that each of those names */
    struct varying_line varying[MOST_VARYING_LINES];
    size_t varying_count;
};

/* Takes over the file and its path. A copy of the reference is removed at once, to save room. */
void printouts_add(struct printouts *printouts, struct printout file);

/* It needs a reference, and fails if a file can't be read whole. It may be called again. */
cupool_status printouts_compare(struct printouts *printouts, size_t rounds);

void printouts_release(struct printouts *printouts, bool keep_files);
