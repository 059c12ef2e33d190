#include "trace/python.h"

#include "containers/scramble.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* A stack that is too deep keeps this many of its outermost frames, where the program's own are. */
enum { OUTER_FRAMES = 32, INNER_FRAMES = TRACE_FRAME_LIMIT - OUTER_FRAMES - 1 };

enum state { ABSENT, BEING_EXAMINED, KNOWN, UNKNOWN, UNKNOWN_AND_NOTED };

static _Atomic enum state state;

/* These are set before the state leaves BEING_EXAMINED. */
static char version[64];
static const struct python_layout *layout;
static const void *code_type;
static int (*is_initialized)(void);
static void *(*own_thread_state)(void);

/* As "3.12.1", or "3.12.1+" for a later commit. A pre-release has letters there. */
static const struct python_layout *layout_of_version(void)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *rest;
    long minor = strtol(version + 2, &rest, 10);
    rest += strspn(rest, ".0123456789+");
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == minor && *rest == '\0')
            return &python_layouts[i];
    return NULL;
}

/* `description` is sys.version, in which the build's date follows the version. A free-threaded
 * build says that it is one between the two. */
static bool examine(void *library, const char *description)
{
    int length = (int)strcspn(description, "(|\n");
    while (length > 0 && description[length - 1] == ' ')
        length--;
    snprintf(version, sizeof version, "%.*s", length, description);
    layout = layout_of_version();
    code_type = dlsym(library, "PyCode_Type");
    is_initialized = (int (*)(void))dlsym(library, "Py_IsInitialized");
    own_thread_state = (void *(*)(void))dlsym(library, "PyGILState_GetThisThreadState");
    /* The size is wrong for any build that has changed the header of objects, or code objects. */
    return layout && code_type && is_initialized && own_thread_state &&
           PYTHON_FIELD(size_t, code_type, PYTHON_TYPE_BASIC_SIZE) == layout->code.size;
}

void python_find(const char *path)
{
    if (state != ABSENT)
        return;
    /* The handle is never closed, so that the functions outlive the program's own dlclose. */
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : RTLD_DEFAULT;
    const char *(*describe)(void) = NULL;
    if (library || !path)
        describe = (const char *(*)(void))dlsym(library, "Py_GetVersion");
    bool is_pypy = !describe && dlsym(RTLD_DEFAULT, "PyPy_GetVersion");
    enum state expected = ABSENT;
    if ((describe || is_pypy) && atomic_compare_exchange_strong(&state, &expected, BEING_EXAMINED))
        state = examine(library, is_pypy ? "PyPy" : describe()) ? KNOWN : UNKNOWN;
    dlerror();
}

bool python_may_be_in(const char *path)
{
    return state == ABSENT && strstr(path, "/libpython");
}

const char *python_take_unknown_version(void)
{
    return state == UNKNOWN && atomic_exchange(&state, UNKNOWN_AND_NOTED) == UNKNOWN ? version
                                                                                     : NULL;
}

/* Py_Finalize() frees the states of daemon threads under their feet, just after it has cleared the
 * flag that is_initialized() returns. So a pointer from a state is good only if the flag is still
 * set afterwards. Those threads' frames are never freed. */
__attribute__((no_sanitize("address", "thread"))) static const void *
read_from_state(const void *part, unsigned offset)
{
    const void *pointer =
        part ? __atomic_load_n(&PYTHON_FIELD(void *, part, offset), __ATOMIC_ACQUIRE) : NULL;
    return is_initialized() ? pointer : NULL;
}

static const void *innermost_frame(void)
{
    const void *holder = is_initialized() ? own_thread_state() : NULL;
    if (layout->thread.cframe)
        holder = read_from_state(holder, layout->thread.cframe);
    return read_from_state(holder, layout->thread.frame);
}

static const void *caller_of(const void *frame)
{
    return PYTHON_FIELD(void *, frame, layout->frame.previous);
}

static bool is_native_codes(const void *frame)
{
    return layout->frame.owner &&
           PYTHON_FIELD(char, frame, layout->frame.owner) >= PYTHON_OWNED_BY_NATIVE_CODE;
}

static bool is_entry(const void *frame)
{
    if (layout->frame.is_entry)
        return PYTHON_FIELD(bool, frame, layout->frame.is_entry);
    /* In 3.10, each frame has a loop of its own. */
    return !layout->frame.owner || !caller_of(frame) || is_native_codes(caller_of(frame));
}

/* NULL for a frame that runs no Python code. */
static inline const char *code_of(const void *frame)
{
    if (is_native_codes(frame))
        return NULL;
    const char *code = (const char *)(PYTHON_FIELD(uintptr_t, frame, layout->frame.code) &
                                      ~(uintptr_t)PYTHON_POINTER_TAGS);
    return code && PYTHON_FIELD(void *, code, PYTHON_OBJECT_TYPE) == code_type ? code : NULL;
}

/* NULL for a frame that is left out. */
static const struct python_frame *read_frame(const void *frame)
{
    const char *code = code_of(frame);
    if (!code)
        return NULL;

    ptrdiff_t instruction;
    if (layout->code.bytecode) {
        instruction = PYTHON_FIELD(int, frame, layout->frame.instruction);
    } else {
        const char *address = PYTHON_FIELD(char *, frame, layout->frame.instruction);
        instruction = (address - (code + layout->code.size)) / PYTHON_INSTRUCTION_SIZE;
    }
    /* Python hides a frame that hasn't begun, and makes helper frames that never do. An entry stays
     * all the same, since a native frame is waiting to be matched with it. */
    bool entry = is_entry(frame);
    if (!entry && instruction < PYTHON_FIELD(int, code, layout->code.first_traceable))
        return NULL;
    return python_code_frame(layout, code, instruction < 0 ? 0 : (size_t)instruction, entry);
}

/* Returns the first frame that it hasn't read. */
static const void *read_frames(struct python_stack *stack, const void *frame, unsigned limit)
{
    for (; frame && stack->count < limit; frame = caller_of(frame)) {
        const struct python_frame *found = read_frame(frame);
        if (found)
            stack->frames[stack->count++] = found;
    }
    return frame;
}

static const void *skip_to_outer_frames(struct python_stack *stack, const void *frame)
{
    static const struct python_frame gap = {"...", "<frames left out>", 0, false};
    const void *first = frame;
    unsigned count = 0;
    for (const void *ahead = frame; ahead; ahead = caller_of(ahead))
        if (++count > OUTER_FRAMES)
            frame = caller_of(frame);
    if (frame != first)
        stack->frames[stack->count++] = &gap;
    return frame;
}

/* Asking takes longer than reading 40 frames. But a thread may be renamed, most often near its
 * start, so it is asked again now and then. */
static const char *thread_name(void)
{
    enum { FIRST_CALLS = 16, LATER_INTERVAL = 256 };
    static _Thread_local const char *known;
    static _Thread_local unsigned calls;
    calls++;
    if (calls <= FIRST_CALLS || calls % LATER_INTERVAL == 0) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        known = *name ? python_code_keep_text(name) : NULL;
    }
    return known;
}

uint64_t python_fingerprint(void)
{
    uint64_t hash = 0;
    for (const void *frame = state == KNOWN ? innermost_frame() : NULL; frame;
         frame = caller_of(frame)) {
        const char *code = code_of(frame);
        /* Any other frame decides only whether its callee is an entry. */
        uint64_t place = is_native_codes(frame);
        if (code) {
            place = python_code_fingerprint(layout, code);
            if (place == 0)
                return 0;
            place += PYTHON_FIELD(uintptr_t, frame, layout->frame.instruction);
        }
        hash = scramble_in(hash, place);
    }
    return hash;
}

const struct python_stack *python_current(void)
{
    static struct python_stack stack;
    if (state != KNOWN)
        return NULL;
    python_code_begin_walk();
    stack.count = 0;
    const void *rest = read_frames(&stack, innermost_frame(), INNER_FRAMES);
    read_frames(&stack, skip_to_outer_frames(&stack, rest), TRACE_FRAME_LIMIT);
    stack.thread = stack.count == 0 ? thread_name() : NULL;
    return &stack;
}
