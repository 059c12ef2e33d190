/* What a trace couldn't see, so that a report isn't taken for an all-clear. */
#pragma once

#include "command/analysis/profile.h"

#include <jansson.h>

/* A list of sentences. */
json_t *cautions_of(const struct profile *profile);

/* Whether NVML bears out that the trace has all of the memory, and no pool hides its blocks. */
bool cautions_saw_everything(const struct profile *profile);
