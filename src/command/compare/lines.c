#include "command/compare/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Pooling has made a call thousands of times faster, but never this much. */
#define LARGEST_RATIO 1e5

bool lines_are_equal(struct line a, struct line b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

struct word {
    struct line text;
    bool is_number;
    double magnitude;
};

/* The word that starts at or after `*at`, which moves past it. It is empty at the line's end. */
static struct word next_word(struct line line, size_t *at)
{
    while (*at < line.length && isblank((unsigned char)line.bytes[*at]))
        ++*at;
    if (*at == line.length)
        return (struct word){0};
    const char *start = line.bytes + *at;
    const char *digits = start + (*start == '-' || *start == '+');
    struct word word = {{start, 1}, isdigit((unsigned char)digits[*digits == '.']), 0};
    if (word.is_number) {
        char *end;
        word.magnitude = strtod(digits, &end);
        word.text.length = (size_t)(end - start);
    }
    while (isalpha((unsigned char)*start) && isalpha((unsigned char)start[word.text.length]))
        word.text.length++;
    *at += word.text.length;
    return word;
}

/* A short time may be rounded to 0. */
static bool could_be_timings(double a, double b)
{
    return a == 0 || b == 0 || (a <= b * LARGEST_RATIO && b <= a * LARGEST_RATIO);
}

/* Numbers may differ wherever `allowed` says, or anywhere if that is NULL. `marks` may be NULL. */
static bool compare_words(struct line a, struct line b, const bool *allowed, bool *marks)
{
    size_t in_a = 0;
    size_t in_b = 0;
    for (size_t index = 0; in_a < a.length || in_b < b.length; index++) {
        struct word word = next_word(a, &in_a);
        struct word other = next_word(b, &in_b);
        if (lines_are_equal(word.text, other.text))
            continue;
        if (!word.is_number || !other.is_number)
            return false;
        if (allowed && !(allowed[index] && could_be_timings(word.magnitude, other.magnitude)))
            return false;
        if (marks)
            marks[index] = true;
    }
    return true;
}

bool lines_mark_numbers(struct line a, struct line b, bool *varies)
{
    return a.bytes && b.bytes && compare_words(a, b, NULL, varies);
}

bool lines_match(struct line a, struct line b, const bool *varies)
{
    return a.bytes && b.bytes && compare_words(a, b, varies, NULL);
}
