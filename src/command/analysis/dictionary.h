/* A hash table whose keys are any bytes, and whose values are created on first use. Values never
 * move, and are visited in the order of their creation. A zeroed dictionary is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct dictionary {
    struct dictionary_entry *entries;
};

/* A new value is zeroed. */
void *dictionary_at(struct dictionary *dictionary, const void *key, size_t key_size,
                    size_t value_size) __attribute__((returns_nonnull));

/* NULL if there is no such key. */
void *dictionary_find(const struct dictionary *dictionary, const void *key, size_t key_size);

void *dictionary_at_pair(struct dictionary *dictionary, uint64_t first, uint64_t second,
                         size_t value_size) __attribute__((returns_nonnull));

/* Frees `text`, and returns the dictionary's one copy, so that equal texts have equal addresses. */
const char *dictionary_keep(struct dictionary *dictionary, char *text);

size_t dictionary_count(const struct dictionary *dictionary);
void *dictionary_first(const struct dictionary *dictionary);
void *dictionary_next(const void *value);
void dictionary_clear(struct dictionary *dictionary);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable */
#define FOR_EACH_VALUE(type, value, dictionary) \
    for (type *value = dictionary_first(dictionary); (value); (value) = dictionary_next(value))
/* NOLINTEND(bugprone-macro-parentheses) */
