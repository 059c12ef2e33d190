/* The dlsym hook. dlsym_entry.S exports the name, and asks dlsym_choose where to go. */
#pragma once

/* Returns the function that answers this lookup. It is jumped to, with the same arguments, because
 * RTLD_NEXT and RTLD_DEFAULT depend on the return address. */
void *dlsym_choose(void *library, const char *name, const void *caller);
