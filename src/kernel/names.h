/* Kernels' names as people write them. */
#pragma once

#include <stdbool.h>

/* Both are from malloc. */
struct names {
    char *plain;     /* space::scale<float> */
    char *signature; /* space::scale<float>(float*, int) */
};

/* False when memory runs out. */
bool names_demangle(struct names *names, const char *mangled);

/* From worst to best. Only the best matches count, or `scale` could never be told from
 * `space::scale`. */
enum match { MATCH_NONE, MATCH_WITHOUT_NAMESPACE, MATCH_QUALIFIED, MATCH_MANGLED };

/* How well `wanted` names the kernel. Spaces are ignored. */
enum match names_match(const struct names *names, const char *mangled, const char *wanted);
