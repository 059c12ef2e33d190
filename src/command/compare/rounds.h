/* Runs the program: once to warm up, and then in rounds of one run for each side. */
#pragma once

#include "command/compare/evidence.h"
#include "command/compare/printouts.h"

struct plan {
    char **command;
    const char *folder; /* an empty one, for the outputs and reports */
    const char *mode;   /* the one that the user has chosen, or NULL to try both */
    size_t rounds;      /* or 0 for as many as the verdict needs */
};

/* Fills in the zeroed evidence. Returns 0; or the exit status for a
 * comparison that can't go on, whose cause has been printed. Call it after trials_begin. */
int rounds_run(const struct plan *plan, struct evidence *evidence, struct printouts *printouts);
