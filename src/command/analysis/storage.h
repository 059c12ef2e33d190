/* Host memory for the analysis. This code runs only in the command, never in a user's program, so
 * running out ends the process with a message. */
#pragma once

#include <stddef.h>

/* Returns what an allocating function returned, unless that is NULL. */
void *storage_check(void *memory) __attribute__((returns_nonnull));

void *storage_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));

char *storage_print(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for one more item in an array that has only ever been sized by this. */
void *storage_extend(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

#define APPEND(items, count, ...) \
    ((items) = storage_extend(items, count, sizeof *(items)), (items)[(count)++] = (__VA_ARGS__))
