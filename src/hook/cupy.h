/* Traces the arrays in CuPy's pools, with a cupy.cuda.MemoryHook.
 *
 * CuPy keeps its hooks by thread, and cupool's has to be in every thread. The pools, in
 * cupy.cuda.memory, get the hooks from two C functions of cupy.cuda.memory_hook, whose addresses
 * they take from that module's capsules as they start. So just before then, cupool points the
 * capsules at functions that add its hook. The job's own list of hooks stays as it is.
 *
 * The hook is in C. Python code there would run the job's signal handlers inside destructors, which
 * drop a KeyboardInterrupt, and would show in its debugger and profiler.
 *
 * A capsule is named for its function's signature. If those aren't the known ones, nothing is
 * changed, and the trace says that CuPy's pool wasn't seen. */
#pragma once

/* What Python looks up to start any extension module that is called "memory". */
#define CUPY_START "PyInit_memory"

/* Takes the result of that lookup. If it is CuPy's and a trace is asked for, this returns a
 * function that installs the hook first; otherwise the same one. */
void *cupy_route_start(void *function);

/* For when the trace has been opened, which is mostly after CuPy's import. */
void cupy_note_if_unseen(void);
