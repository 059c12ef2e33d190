/* Finds a function of a library that is already loaded. dlsym() would take the loader's lock, whose
 * holder may be in a constructor that allocates, and so be waiting for the caller's mutex. */
#pragma once

/* `file` is the last part of the library's path. NULL if either isn't there. Versions of a symbol
 * aren't told apart. */
void *exports_find(const char *file, const char *name);
