/* Stream captures in progress, anywhere in the process.
 *
 * What an allocation or a free does to a capture depends on its mode and thread, and waiting for a
 * context invalidates any capture. So while there is one, the driver gets every call. */
#pragma once

#include "heap/state.h"

static inline bool captures_active(void)
{
    return heap.captures != NULL;
}

/* Brackets a driver call that would invalidate a capture, and keeps one from beginning just before
 * it. The first unlocks, unless it returns false for an active capture; the second locks again. */
bool captures_unlock_to_wait(void);
void captures_lock_after_wait(void);

/* Opens that bracket for another thread, which is already in such a call. */
void captures_count_wait(void);

void captures_forget(CUcontext context);
