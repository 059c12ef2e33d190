/* Keeps the standard output of each run, and compares them all, line by line.
 *
 * The first timed bare run is the reference. The other bare runs show which of its numbers vary by
 * themselves, as timings do. A run with cupool may differ in those numbers, and in nothing else. */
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

struct output {
    char *path;
    enum side side;
    bool is_warm_up;
};

/* Start with a zeroed one. */
struct outputs {
    struct output *files;
    size_t count;
    const char *reference; /* its path */

    /* From outputs_compare. */
    size_t lines; /* of the longest output */
    enum match matches[SIDE_COUNT];
    struct difference differences[SIDE_COUNT]; /* of the kind that each of those names */
    bool warm_up_is_left_out; /* it differs in more than numbers, as with a cold cache */
};

/* Takes over the file and its path. A copy of the reference is removed at once, to save room. */
void outputs_add(struct outputs *outputs, struct output file);

/* It needs a reference, and fails if a file can't be read whole. */
cupool_status outputs_compare(struct outputs *outputs, size_t rounds);

void outputs_release(struct outputs *outputs, bool keep_files);
