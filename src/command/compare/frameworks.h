/* Finds out whether a running program has loaded a framework that keeps a pool of its own. The
 * reports don't tell, so this looks at the files that their processes have mapped. */
#pragma once

/* The framework's name, or NULL. The folder has the reports so far, each named HOST-PID.json. */
const char *framework_find(const char *folder);
