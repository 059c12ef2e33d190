/* Compares two lines of output word by word, to tell a number that varies from a real difference.
 *
 * A word is a number, such as -1.5e-3 or 0x7f00; a run of letters; or any other single byte. So
 * 12ms is two words. Spaces and tabs only part words, since padding changes with a number's width.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct line {
    const char *bytes; /* with a NUL after them; NULL past the end of the output */
    size_t length;
};

bool lines_are_equal(struct line a, struct line b);

/* Whether they have the same words, but for numbers. If so, it sets varies[N] for each word N in
 * which they differ. That array has as many items as `a` has bytes. */
bool lines_mark_numbers(struct line a, struct line b, bool *varies);

/* Whether they have the same words, but for the numbers that `varies` marks. Those must not be
 * further apart than timings could be. */
bool lines_match(struct line a, struct line b, const bool *varies);
