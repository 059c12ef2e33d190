/* The dlsym hook. dlsym_entry.S exports the name, and asks dlsym_choose where to go. */
#pragma once

/* For code that runs while a sanitizer is still looking up the functions that it wraps. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

/* What dlsym would be without cupool: glibc's, or another preload's. */
void *dlsym_next(void *library, const char *name);

/* Returns the function that answers this lookup. It is jumped to, with the same arguments, because
 * RTLD_NEXT and RTLD_DEFAULT depend on the return address. */
void *dlsym_choose(void *library, const char *name, const void *caller);
