/* Compares two lines of output word by word, to tell a number that varies from a real difference.
 *
 * A word is a run of letters, digits, points and signs, or any other single byte. Spaces and tabs
 * only part words, since padding changes with a number's width. A number is a word with a digit in
 * it, such as 1.5e-3, 12ms or 0x7f00. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct line {
    const char *bytes; /* NULL past the end of the output */
    size_t length;
};

bool lines_are_equal(struct line a, struct line b);

/* Whether they have the same words, but for numbers. If so, it sets varies[N] for each word N in
 * which they differ. That array is NULL, or has as many items as `a` has bytes. */
bool lines_mark_numbers(struct line a, struct line b, bool *varies);

/* Whether they have the same words, but for the numbers that `varies` marks. */
bool lines_match(struct line a, struct line b, const bool *varies);
