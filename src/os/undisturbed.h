/* Brackets a stretch in which the thread runs no signal handler and isn't cancelled. They don't
 * nest.
 */
#pragma once

void undisturbed_begin(void);
void undisturbed_end(void);
