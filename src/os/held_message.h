/* A line for stderr that waits, since it may turn out to be needless. If the process crashes
 * meanwhile, and has no handler of its own for that, the line is still written. The caller does the
 * locking. */
#pragma once

#include "os/message.h"

#include <stdbool.h>

/* There must be none already. */
void held_message_put(const struct message_line *to_hold);

/* Ends the wait, and leaves it to the caller to write the line or not. Returns false if there was
 * none. */
bool held_message_take(struct message_line *taken);
