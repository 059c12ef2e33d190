/* One line on stderr that says what is taking so long, if stderr is a terminal. */
#pragma once

void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_hide(void);
