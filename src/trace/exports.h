/* Finds a function of a library that is already loaded. dlsym() would take the loader's lock, whose
 * holder may be in a constructor that allocates, and so be waiting for the caller's mutex.
 *
 * Each returns NULL if there is none. Versions of a symbol aren't told apart. */
#pragma once

/* `file` is the last part of the library's path. */
void *exports_find(const char *file, const char *name);

/* The first definition, in the order of loading, that isn't `own`. */
void *exports_find_other(const void *own, const char *name);
