/* Tells the program's own frames from those that merely pass its allocations on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum role {
    ROLE_PROGRAM,
    ROLE_LIBRARY,     /* a call that its user would recognize: Thrust, cuBLAS, RMM */
    ROLE_RUNTIME,     /* CUDA's runtime and driver */
    ROLE_INTERPRETER, /* Python's own C code */
    ROLE_GLUE,        /* dispatchers, and the start of a process or a thread */

    /* For Python frames only. The standard library's, and generated code's, are glue. */
    ROLE_PACKAGE,   /* an installed package that is no framework */
    ROLE_STRING,    /* "<string>": from exec(), unless it is the program of `python -c` */
    ROLE_FRAMEWORK, /* PyTorch, CuPy, NumPy and their kin */
};

/* `module` has no folder, and `function` is readable. `file` is NULL without debug information. */
enum role roles_of_frame(const char *module, const char *function, const char *file);

/* For a symbol without debug information: the role of the NVIDIA library whose public function it
 * is, or else ROLE_PROGRAM. */
enum role roles_of_entry_point(const char *symbol);

enum role roles_of_python_file(const char *file);

/* Whether a Python frame looks like the script that pip or conda writes for a package's command. */
bool roles_may_be_launcher(const char *function, const char *file, uint64_t line);

/* Whether a native frame's line, in a module at this path, is from an installed package. */
bool roles_is_installed_line(const char *module_path, const char *location);

/* Whether the location is in one of the folders of CPython's source. */
bool roles_is_interpreters_line(const char *location);
