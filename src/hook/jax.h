/* Notes in the trace that JAX's pool is in use, since nothing outside XLA is told of its blocks.
 *
 * JAX loads its CUDA plug-in even in a job that keeps to the CPU. But the plug-in looks up each
 * function of the driver at its first call, so that lookup shows that it is taking a device. */
#pragma once

#define JAX_FIRST_USE "cuDevicePrimaryCtxRetain"

/* The code at `caller` is looking up that function. */
void jax_note_lookup(const void *caller);
