/* Finds the libcuda that the program has loaded. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

typedef void *symbol_lookup(void *library, const char *name);

/* A handle for the driver, or NULL while the program has none. It makes the rest of driver/
 * usable. The caller passes the dlsym to use, because under the preload the plain one gives hooks.
 *
 * Any threads may call it at once. It takes no lock of its own: it runs inside library
 * constructors, where a lock would be ordered against the dynamic loader's. */
void *driver_open(symbol_lookup *lookup);

/* The same for a fake driver, whose functions `lookup` gives. */
void driver_bind(symbol_lookup *lookup, void *library);

/* Whether the driver has ids for contexts and streams. They are new in CUDA 12.0. */
bool driver_has_ids(void);

const char *driver_error_name(CUresult error);
