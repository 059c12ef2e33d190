/* Tells the program's own frames from those that merely pass its allocations on. */
#pragma once

#include <stdbool.h>

enum role {
    ROLE_PROGRAM,
    ROLE_LIBRARY,     /* a call that its user would recognize: Thrust, cuBLAS, RMM */
    ROLE_RUNTIME,     /* CUDA's runtime and driver */
    ROLE_INTERPRETER, /* Python's own C code */
    ROLE_GLUE,        /* dispatchers, and the start of a process or a thread */
};

/* `module` has no folder, and `function` is readable. `file` is NULL without debug information. */
enum role roles_of_frame(const char *module, const char *function, const char *file);

/* For a symbol without debug information: the role of the NVIDIA library whose public function it
 * is, or else ROLE_PROGRAM. */
enum role roles_of_entry_point(const char *symbol);
