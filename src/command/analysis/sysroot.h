#pragma once

/* Where `path` leads if `root` is taken for /, by symbolic links too. The caller frees it. NULL,
 * with errno, if the links go round in a circle. */
char *sysroot_resolve(const char *root, const char *path);
