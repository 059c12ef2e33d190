/* A line for stderr that waits, since it may turn out to be needless. If the process crashes
 * meanwhile, and has no handler of its own for that, the line is still written. The caller does the
 * locking. */
#pragma once

#include <stdbool.h>

/* There must be none already. */
void held_message_put(const char *text);

/* Ends the wait, and writes the line unless it is `needless`. */
void held_message_end(bool needless);
