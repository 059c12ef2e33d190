/* The message for an allocation that has failed for good; heap_note_failure() is the way in.
 *
 * A program with a pool of its own may answer a failure by emptying that and trying again. So the
 * message is held for a moment, and dropped if the program has got its memory meanwhile. */
#pragma once

/* Writes or drops any message that is held. */
void failures_settle_unlocking(void);

/* The same, if it has been held for long enough. */
void failures_settle_if_due_unlocking(void);
