/* Signals as people type them: USR1, SIGUSR1, usr1, -USR1, 10 or RTMIN+3. */
#pragma once

#include <stdbool.h>

/* Takes only a signal that can be spared: none that reports a fault or an event that programs rely
 * on, that controls a job, or by which a job is ended. Leaves `number` alone if it returns false.
 */
bool parse_spare_signal(const char *text, int *number);
