/* Finds the libcuda that the program has loaded. cupool never loads it. */
#pragma once

#include <stdbool.h>

typedef void *symbol_lookup(void *library, const char *name);

/* A handle for the driver, or NULL while the program has none. It makes the rest of driver/
 * usable. The caller passes the dlsym to use, because under the preload the plain one gives hooks.
 *
 * Any threads may call it at once. It takes no lock of its own: it runs inside library
 * constructors, where a lock would be ordered against the dynamic loader's. */
void *driver_open(symbol_lookup *lookup);
