/* The program's ELF files, as the loader has mapped them. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct loaded_module {
    uintptr_t start, end, bias;
    unsigned char build_id[64];
    size_t build_id_size;
    char path[PATH_MAX]; /* absolute, if the file can still be found */
};

/* Returns false for an address in no file, such as one in generated code. */
bool modules_find(uintptr_t address, struct loaded_module *module);

/* Changes whenever a module has been unloaded, after which an address may mean another. */
uint64_t modules_epoch(void);
