#include "command/analysis/stack.h"

#include "command/analysis/python_frames.h"
#include "command/analysis/storage.h"

#include <string.h>

/* Linux allows 15 bytes, and each may have become 4 to be printable. */
enum { THREAD_NAME_LIMIT = 60 };

struct stack stack_of_record(const struct trace_record *record, const char *const *names,
                             const struct address_space *space, struct symbols *symbols)
{
    struct stack stack = {0};
    for (size_t i = 0; i < record->stack.count; i++) {
        uint64_t address = record->stack.frames[i];
        /* Look up the byte before the return address: a call that never returns can be a module's
         * last instruction. */
        const struct mapping *mapping = address_space_find(space, address - 1);
        APPEND(stack.calls, stack.count,
               mapping ? symbols_call(symbols, mapping->module, address - mapping->bias)
                       : symbols_call(symbols, NULL, address));
    }
    size_t total = stack.count;
    for (; stack.python_count < record->stack.python_count; stack.python_count++) {
        const struct trace_python_frame *frame = &record->stack.python_frames[stack.python_count];
        APPEND(stack.calls, total,
               python_frames_call(symbols, names[frame->function], names[frame->file], frame->line,
                                  frame->is_entry));
    }
    const char *thread = names[record->stack.thread_name];
    if (stack.python_count == 0 && *thread &&
        strnlen(thread, THREAD_NAME_LIMIT + 1) <= THREAD_NAME_LIMIT)
        stack.thread = thread;
    return stack;
}
