/* Compiled code on disk, a file for each key: a checksum, the log with its NUL, and the image.
 *
 * An entry appears by rename, so processes need no lock. The checksum covers the key too, so one
 * that is cut short, altered or misplaced is a miss, and is then replaced. */
#pragma once

#include "kernel/digest.h"
#include "kernel/job.h"

/* From malloc. NULL if the user has no home. */
char *cache_default_folder(void);

bool cache_find(const char *folder, digest key, struct compiled *compiled);

/* Returns 0 or an errno value. */
int cache_store(const char *folder, digest key, const struct compiled *compiled);
