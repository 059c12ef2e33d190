/* Whether the process has begun to exit. From then on cupool waits for nothing without a timeout,
 * and the figures stay as the report is to show them. */
#pragma once

#include <stdbool.h>

void exit_note_begun(void);
bool exit_has_begun(void);
