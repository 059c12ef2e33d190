/* Where each minor version of CPython keeps what cupool reads, as offsets in bytes. A version's
 * layout is fixed from its first final release, and is the same on both 64-bit processors and in
 * debug builds. tests/test_python.py holds all this to each version's own headers. */
#pragma once

#include <stdint.h>

/* The offset of a field that only other versions have is 0. */
struct python_layout {
    int minor;
    struct {
        unsigned cframe;
        unsigned frame; /* within the _PyCFrame, if the version has one */
    } thread;
    struct {
        unsigned code, previous;
        unsigned instruction; /* its address, or in 3.10 its index as an int */
        unsigned is_entry, owner;
    } frame;
    struct {
        unsigned first_line, file, name, line_table, version, first_traceable;
        unsigned bytecode; /* a bytes object, where instructions don't follow the code object */
        unsigned size;
    } code;
    struct {
        unsigned ascii_size, compact_size;
    } string;
};

static const struct python_layout python_layouts[] = {
    /* minor, thread, frame, code, string */
    {10, {0, 24}, {32, 24, 96, 0, 0}, {40, 104, 112, 120, 0, 0, 48, 176}, {48, 72}},
    {11, {56, 8}, {32, 48, 56, 68, 0}, {72, 112, 128, 136, 0, 168, 0, 184}, {48, 72}},
    {12, {56, 0}, {0, 8, 56, 0, 70}, {68, 112, 128, 136, 92, 176, 0, 192}, {40, 56}},
    {13, {0, 72}, {0, 8, 56, 0, 70}, {68, 112, 128, 136, 92, 184, 0, 200}, {40, 56}},
    {14, {0, 72}, {0, 8, 56, 0, 74}, {68, 112, 128, 136, 92, 192, 0, 208}, {40, 56}},
};

/* The same in all of them. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
    PYTHON_INSTRUCTION_SIZE = 2,

    /* From this owner up, a frame only marks where native code entered the interpreter's loop. */
    PYTHON_OWNED_BY_NATIVE_CODE = 3,

    /* 3.14 keeps flags in the low bits of a frame's pointer to its code. */
    PYTHON_POINTER_TAGS = 3,
};

struct python_string_state {
    unsigned interned : 2, width : 3, is_compact : 1, is_ascii : 1;
};

#define PYTHON_FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
