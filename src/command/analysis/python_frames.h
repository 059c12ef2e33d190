/* A stack's Python frames. They need no file: the trace has their names and lines. */
#pragma once

#include "command/analysis/stack.h"

/* A call with one frame, which it has from the start. `function` and `file` are texts that the
 * symbols keep. */
struct call *python_frames_call(struct symbols *symbols, const char *function, const char *file,
                                uint64_t line, bool is_entry);

/* Puts the stack's Python frames among its native `frames`, in place of the interpreter's own. */
void python_frames_interleave(struct frames *frames, const struct stack *stack);

/* A native frame has a line only if it has a module. */
static inline bool frame_is_python(const struct frame *frame)
{
    return frame->has_line && !frame->call->module;
}
