/* The program's ELF files, as the loader has mapped them. Both functions take the loader's lock, so
 * they are not for every call. The caller does cupool's locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It outlives the mapping, and stands for it again if the same file returns to the same place. */
struct loaded_module {
    struct loaded_module *next;
    uintptr_t start, end, bias;
    unsigned char build_id[64];
    size_t build_id_size;
    bool current; /* seen since the last unload */
    bool traced;  /* since then */
    char path[];  /* absolute, if the file could still be found */
};

/* Returns whether a module has been unloaded since the last call, so that an address may now mean
 * another. */
bool modules_refresh(void);

/* NULL for an address in no file, such as one in generated code. */
struct loaded_module *modules_at(uintptr_t address);
