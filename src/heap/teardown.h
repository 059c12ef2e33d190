/* A context that is destroyed, reset or released for the last time takes its blocks with it. */
#pragma once

#include "heap/state.h"

/* Lets no thread into the context, and waits for those inside. May unlock. */
void teardown_close(struct context *context);

/* Drops a closed context that the driver no longer has. */
void teardown_finish(struct context *context);
