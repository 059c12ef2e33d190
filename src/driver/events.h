/* Context-wide events, which tell how far the GPU has got without waiting for it. Every call here
 * but the first invalidates a capture. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Whether the driver has such events. They are new in CUDA 12.5. */
bool driver_can_poll(void);

/* Records all the context's work so far. `event` starts as NULL, and dies with the context. */
CUresult driver_record(CUcontext context, CUevent *event);
bool driver_has_passed(CUevent event);
CUresult driver_wait_for_event(CUevent event);

enum activity { ACTIVITY_IDLE, ACTIVITY_BUSY, ACTIVITY_FAILED };

/* Whether the context has work left. A driver that can't poll waits for the work instead. */
enum activity driver_activity(CUcontext context);
