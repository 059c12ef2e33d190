/* Set while a user's allocate callback runs. The hooks then pass its CUDA calls straight to the
 * driver, so that a resource's memory is not pooled or counted twice. */
#pragma once

#include <stdbool.h>

extern _Thread_local bool in_callback;
