/* Reads the reports that a run's processes have left. */
#pragma once

#include "command/compare/evidence.h"

/* Adds up the JSON reports in the folder. It then removes every file but the .txt outputs, since a
 * process that was killed can leave a temporary file too. */
struct figures figures_collect(const char *folder);
