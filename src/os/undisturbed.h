/* Protects a section of code from signal handlers and from thread cancellation. */
#pragma once

/* Blocks the thread's signals, except faults, and disables its cancellation. Sections may nest.
 */
void undisturbed_begin(void);

/* Restores what undisturbed_begin changed. */
void undisturbed_end(void);
