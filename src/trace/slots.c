#include "trace/slots.h"

#include "trace/exports.h"
#include "trace/format.h"

#include <stdbool.h>
#include <unwind.h>

enum { MOST_FRAMES = 2 * TRACE_FRAME_LIMIT, MOST_WORDS = 1 << 17 };

/* On x86-64 the call itself pushes the return address. On aarch64, a function saves it where it
 * likes. The registers have DWARF's numbers. */
#ifdef __x86_64__
enum { RETURN_ADDRESS_IS_LAST = true, FRAME_POINTER_REGISTER = 6 };
#else
enum { RETURN_ADDRESS_IS_LAST = false, FRAME_POINTER_REGISTER = 29 };
#endif

static struct {
    __typeof__(_Unwind_Backtrace) *backtrace;
    __typeof__(_Unwind_GetIPInfo) *get_ip;
    __typeof__(_Unwind_GetCFA) *get_cfa;
    __typeof__(_Unwind_GetGR) *get_register;
} unwinder;

/* Not on the stack, which may be small. */
static struct frame {
    const uintptr_t *start, *end;
    uintptr_t return_address;

    /* The frame pointer's register, in this frame and in its caller. It may also hold anything
     * else, or be left as the caller had it. */
    const uintptr_t *own_register, *callers_register;
    bool saves_a_frame_pointer;

    bool is_a_signals; /* the kernel has made it, to call a handler */
} frames[MOST_FRAMES];

struct walk {
    const uintptr_t *depth, *end;
    unsigned count, wanted;
    bool has_left_the_stack;
};

/* It is the one that backtrace() uses, so the two see the same frames. */
static bool find_unwinder(void)
{
    static bool has_looked;
    if (!has_looked) {
        unwinder.backtrace = exports_find("libgcc_s.so.1", "_Unwind_Backtrace");
        unwinder.get_ip = exports_find("libgcc_s.so.1", "_Unwind_GetIPInfo");
        unwinder.get_cfa = exports_find("libgcc_s.so.1", "_Unwind_GetCFA");
        unwinder.get_register = exports_find("libgcc_s.so.1", "_Unwind_GetGR");
    }
    has_looked = true;
    return unwinder.backtrace && unwinder.get_ip && unwinder.get_cfa && unwinder.get_register;
}

/* The context is a caller's. Its CFA is where its callee's frame ends, and its IP is where that
 * callee returns to. */
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    int was_interrupted = 0;
    uintptr_t address = unwinder.get_ip(context, &was_interrupted);
    const uintptr_t *end = (const uintptr_t *)unwinder.get_cfa(context);
    if (address == 0)
        return _URC_END_OF_STACK;
    const struct frame *inner = walk->count > 0 ? &frames[walk->count - 1] : NULL;
    if (!inner && end <= walk->depth)
        return _URC_NO_REASON;
    if (end > walk->end || (inner && end <= inner->end)) {
        walk->has_left_the_stack = true;
        return _URC_END_OF_STACK;
    }
    frames[walk->count++] =
        (struct frame){.start = inner ? inner->end : walk->depth,
                       .end = end,
                       .return_address = address,
                       .is_a_signals = was_interrupted,
                       .own_register = inner ? inner->callers_register : walk->depth,
                       .callers_register = (const uintptr_t *)unwinder.get_register(
                           context, FRAME_POINTER_REGISTER)};
    return walk->count < walk->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A register that points into its own frame is taken for a frame pointer. It is saved by the first
 * frame further in that changes the register. */
static void find_saved_frame_pointers(unsigned count)
{
    bool is_unsaved = false;
    while (count-- > 0) {
        struct frame *frame = &frames[count];
        if (frame->own_register == frame->callers_register)
            continue;
        frame->saves_a_frame_pointer = is_unsaved;
        is_unsaved = frame->own_register >= frame->start && frame->own_register < frame->end;
    }
}

/* On both processors, a frame pointer normally leads to its caller's and then the return address.
 * Returns NULL for a frame that has no such pair. */
UNSANITIZED static const uintptr_t *record_of(const struct frame *frame)
{
    const uintptr_t *record = frame->own_register;
    bool is_one = record >= frame->start && record < frame->end - 1 &&
                  (uintptr_t)record % sizeof *record == 0 &&
                  record[0] == (uintptr_t)frame->callers_register &&
                  record[1] == frame->return_address;
    return is_one ? record : NULL;
}

/* Where the place of a value isn't known, each word that has it counts. */
UNSANITIZED static bool is_return_address(const struct frame *frame, const uintptr_t *record,
                                          const uintptr_t *word)
{
    if (*word != frame->return_address)
        return false;
    if (record)
        return word == record + 1;
    return !RETURN_ADDRESS_IS_LAST || frame->is_a_signals || word == frame->end - 1;
}

UNSANITIZED static bool places_a_frame(const struct frame *frame, const uintptr_t *record,
                                       const uintptr_t *word)
{
    /* A function that realigns the stack copies its return address to below a gap, and saves the
     * address at which that gap ends. */
    if (RETURN_ADDRESS_IS_LAST && record && record + 2 != frame->end &&
        *word == (uintptr_t)frame->end)
        return true;
    return frame->saves_a_frame_pointer && *word == (uintptr_t)frame->callers_register &&
           (!record || word == record);
}

UNSANITIZED unsigned slots_find(const uintptr_t *depth, const uintptr_t *end, unsigned frame_count,
                                struct slot slots[MOST_SLOTS])
{
    struct walk walk = {depth, end, .wanted = frame_count};
    if (frame_count > MOST_FRAMES || !find_unwinder())
        return 0;
    unwinder.backtrace(note_frame, &walk);
    if (walk.count == 0 || walk.has_left_the_stack ||
        frames[walk.count - 1].end - depth > MOST_WORDS)
        return 0;
    find_saved_frame_pointers(walk.count);

    unsigned count = 0;
    for (const struct frame *frame = frames; frame < frames + walk.count; frame++) {
        const uintptr_t *record = record_of(frame);
        bool has_return_address = false;
        for (const uintptr_t *word = frame->start; word < frame->end; word++) {
            if (is_return_address(frame, record, word))
                has_return_address = true;
            else if (!places_a_frame(frame, record, word))
                continue;
            if (count == MOST_SLOTS)
                return 0;
            slots[count++] = (struct slot){word, *word};
        }
        /* On aarch64 it can be stored with a signature. */
        if (!has_return_address)
            return 0;
    }
    return count;
}
