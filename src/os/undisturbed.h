/* Protects a section of code from signal handlers and from thread cancellation. */
#pragma once

/* Blocks the thread's signals, except faults, and disables its cancellation. Sections may nest.
 */
void undisturbed_begin(void);

/* The same, but signals still come, also in the sections within this one. It saves two system
 * calls. What is held meanwhile must count for lock_was_interrupted(), and not be the one lock. */
void undisturbed_begin_with_signals(void);

/* Restores what either changed. */
void undisturbed_end(void);
