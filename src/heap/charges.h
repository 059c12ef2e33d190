/* Samples of what NVML charges to the process on each device, for the trace.
 *
 * The command takes the "rest", which is NVML's figure less the driver's memory that the trace
 * shows at that point, and gives each rise of it to the sample's cause. So two things matter:
 *
 * 1. A call that may have raised the rest is blamed, and the next sample has that cause, whichever
 *    thread takes it. None is taken while a context is being created or torn down.
 * 2. The figure and the trace must be of one moment, though the driver takes memory some time
 *    before a call returns and is recorded or blamed. So a rest that has changed counts only once
 *    a later reading agrees with it.
 *
 * If NVML is absent or doesn't list the process, the trace says so once, and nothing more is asked.
 */
#pragma once

#include "gpu/devices.h"
#include "trace/stacks.h"

/* Whether samples are being taken. It may be asked without the lock. */
bool charges_are_sampled(void);

/* Whether charges_begin_change_unlocking() has been called for the device. */
bool charges_know(const struct device *device);

/* These bracket a call that creates or tears down a context, with a sample on either side. If the
 * first returns false, the second must not follow. */
bool charges_begin_change_unlocking(const struct device *device);
void charges_end_change_unlocking(const struct device *device, const struct stack *stack);

/* Follows a slow call, during which the device's free memory changed. `device` may be NULL. */
void charges_blame_call_unlocking(const struct device *device, const struct stack *stack);

/* Follows a call that has run out of memory. `device` may be NULL. */
void charges_note_shortage_unlocking(const struct device *device);

/* For the sampler's thread: at each of its rounds, and as it ends. */
void charges_sample_routinely_unlocking(void);
void charges_sample_finally_unlocking(void);
