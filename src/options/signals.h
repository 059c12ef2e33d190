/* Signals as people type them: USR1, SIGUSR1, usr1, -USR1, 10 or RTMIN+3. */
#pragma once

#include <stdbool.h>

/* Accepts only signals that programs can do without: not those for faults, job control, termination
 * or events that programs rely on. Leaves `number` alone on failure. */
bool parse_spare_signal(const char *text, int *number);
