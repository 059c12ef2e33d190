/* From an instruction of a Python code object to its function, file and line.
 *
 * What has been decoded is kept by the object's address. Python frees code objects and uses their
 * addresses again, and those of their names too, so each use first checks that the object is still
 * the same: by its version number from 3.12 on, and before that by a copy of its contents.
 *
 * The caller holds the mutex of stacks.c, and the object belongs to a frame of its own thread. So
 * the object stays alive, and the fields that are read here never change. */
#pragma once

#include "trace/python_layout.h"

#include <stdbool.h>
#include <stddef.h>

/* It lasts until the process ends, and equal ones have equal addresses. */
struct python_frame {
    const char *function, *file; /* in UTF-8, but for the bytes that Python couldn't decode */
    unsigned line;
    bool is_entry; /* native code called it */
};

/* Comes before each walk of a stack. Within one, an object needs to be checked only once. */
void python_code_begin_walk(void);

/* `instruction` is an index. NULL if the host is out of memory. */
const struct python_frame *python_code_frame(const struct python_layout *layout, const void *object,
                                             size_t instruction, bool is_entry);

/* A hash that tells the object from others, also from earlier ones at its address. It is 0 for an
 * object with no version number, which only its contents tell apart. */
uint64_t python_code_fingerprint(const struct python_layout *layout, const void *object);

/* The one lasting copy of a text, or NULL if the host is out of memory. */
const char *python_code_keep_text(const char *text);
