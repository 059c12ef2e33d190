#include "command/compare/lines.h"

#include <ctype.h>
#include <string.h>

bool lines_are_equal(struct line a, struct line b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static bool is_in_a_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '.' || byte == '+' || byte == '-';
}

/* The word that starts at or after `*at`, which moves past it. It is empty at the line's end. */
static struct line next_word(struct line line, size_t *at)
{
    while (*at < line.length && isblank((unsigned char)line.bytes[*at]))
        ++*at;
    size_t start = *at;
    if (start == line.length)
        return (struct line){0};
    while (*at < line.length && is_in_a_word(line.bytes[*at]))
        ++*at;
    *at += *at == start;
    return (struct line){line.bytes + start, *at - start};
}

static bool is_number(struct line word)
{
    for (size_t i = 0; i < word.length; i++)
        if (isdigit((unsigned char)word.bytes[i]))
            return true;
    return false;
}

/* Numbers may differ wherever `allowed` says, or anywhere if that is NULL. `marks` may be NULL. */
static bool compare_words(struct line a, struct line b, const bool *allowed, bool *marks)
{
    size_t in_a = 0;
    size_t in_b = 0;
    for (size_t index = 0; in_a < a.length || in_b < b.length; index++) {
        struct line word = next_word(a, &in_a);
        struct line other = next_word(b, &in_b);
        if (lines_are_equal(word, other))
            continue;
        if (!is_number(word) || !is_number(other) || (allowed && !allowed[index]))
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
