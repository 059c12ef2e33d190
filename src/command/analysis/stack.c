#include "command/analysis/stack.h"

#include "command/analysis/storage.h"

struct stack stack_of_record(const struct trace_record *record, const char *const *names,
                             const struct address_space *space, struct symbols *symbols)
{
    (void)names;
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
    return stack;
}
