#include "trace/stacks.h"

#include "containers/address_map.h"
#include "containers/scramble.h"
#include "os/debug.h"
#include "os/guard.h"
#include "os/lock.h"
#include "os/undisturbed.h"
#include "trace/events.h"
#include "trace/python.h"
#include "trace/stack_cache.h"

#include <errno.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OWN_FRAMES = 16 };

/* A program that compiles the same text again and again has ever new ones, for the same stacks. */
enum { MOST_FINGERPRINTS = 1 << 18 };

static atomic_bool always_wanted, uses_cache;

/* Guards the tables here, the stack cache, the modules and what is known of Python's code. A fork
 * waits for it, since a thread that is unwinding holds a lock of the loader's. */
static struct guard guard = GUARD_INITIALIZER;
static struct stack *stacks;             /* those with only native frames */
static struct address_map python_stacks; /* a list of the others, by their hash */
static struct address_map fingerprints;  /* pointers to some of those, as a shortcut */

/* The path of a libpython that the program has loaded since CUDA started, until it is examined. */
static const char *late_interpreter;

void stacks_start(bool always)
{
    backtrace((void *[1]){0}, 1);
    python_find(NULL);
    always_wanted = always;
    /* The cache reads words of the stack that were never written, which valgrind reports. */
    const char *preloads = getenv("LD_PRELOAD");
    uses_cache = !preloads || !strstr(preloads, "/vgpreload_");
}

/* Arrays here are static, since the thread's stack may be small. Generated code in the place of an
 * unloaded module is left out, since a reader would take it for that module's. */
static struct stack *intern(const uintptr_t *addresses, unsigned unwound)
{
    static struct stack_frame frames[TRACE_FRAME_LIMIT];
    const struct loaded_module *own = modules_at((uintptr_t)intern);
    unsigned count = 0;
    for (unsigned i = 0; i < unwound; i++) {
        const struct loaded_module *module = modules_at(addresses[i] - 1);
        /* What lies further in is cupool's too, or a sanitizer's backtrace(). */
        if (module == own && i < MOST_OWN_FRAMES)
            count = 0;
        else if (count < TRACE_FRAME_LIMIT && (module || !modules_once_held(addresses[i] - 1)))
            frames[count++] = (struct stack_frame){addresses[i], module};
    }
    unsigned size = count * (unsigned)sizeof *frames;
    struct stack *stack;
    HASH_FIND(hh, stacks, frames, size, stack);
    if (stack)
        return stack;
    stack = calloc(1, sizeof *stack + size);
    if (!stack)
        return NULL;
    stack->count = count;
    stack->frames = memcpy(stack + 1, frames, size);
    HASH_ADD_KEYPTR(hh, stacks, stack->frames, size, stack);
    for (unsigned i = 0; i < count; i++)
        if (frames[i].module && python_may_be_in(frames[i].module->path))
            late_interpreter = frames[i].module->path;
    return stack;
}

static uint64_t hash_of(const struct stack *native, const struct python_stack *python)
{
    uint64_t hash = (uintptr_t)native ^ (uintptr_t)python->thread << 16;
    for (unsigned i = 0; i < python->count; i++)
        hash = scramble_in(hash, (uintptr_t)python->frames[i]);
    return hash;
}

/* Returns `native` itself if there is nothing to add, or no memory for it. */
static const struct stack *read_and_add_python(const struct stack *native)
{
    const struct python_stack *python = python_current();
    if (!python)
        return native;
    struct stack **list =
        address_map_add(&python_stacks, hash_of(native, python), sizeof(struct stack *));
    if (!list)
        return native;
    size_t size = python->count * sizeof(struct python_frame *);
    for (const struct stack *known = *list; known; known = known->same_hash)
        if (known->frames == native->frames && known->thread == python->thread &&
            known->python_count == python->count &&
            memcmp(known->python_frames, python->frames, size) == 0)
            return known;

    struct stack *stack = malloc(sizeof *stack + size);
    if (!stack)
        return native;
    *stack = (struct stack){.same_hash = *list,
                            .frames = native->frames,
                            .count = native->count,
                            .python_count = python->count,
                            .thread = python->thread};
    memcpy(stack->python_frames, python->frames, size);
    return *list = stack;
}

static const struct stack *add_python(const struct stack *native)
{
    uint64_t fingerprint = python_fingerprint();
    if (fingerprint == 0)
        return read_and_add_python(native);
    if (fingerprints.count == MOST_FINGERPRINTS)
        address_map_clear(&fingerprints);
    const struct stack **known = address_map_add(
        &fingerprints, scramble_in(fingerprint, (uintptr_t)native), sizeof(struct stack *));
    if (known && *known)
        return *known;
    const struct stack *stack = read_and_add_python(native);
    /* Without frames a stack has its thread's name, which the fingerprint lacks. */
    if (known && stack->python_count > 0)
        *known = stack;
    return stack;
}

/* A thread that has the loader's lock may be waiting for the mutex, so that is let go meanwhile. */
static void examine_late_interpreter(void)
{
    const char *path = late_interpreter;
    late_interpreter = NULL;
    guard_release(&guard);
    python_find(path);
    guard_take(&guard);
}

static void note_unknown_python(void)
{
    const char *version = python_take_unknown_version();
    if (!version)
        return;
    lock_take();
    trace_blind_spot(BLIND_PYTHON, version);
    lock_release();
}

static const struct stack *look_up_or_unwind(const uintptr_t *depth)
{
    /* Another module may have been loaded in the place of one that has gone. */
    if (modules_refresh())
        stack_cache_clear();
    const struct stack *stack = uses_cache ? stack_cache_find(depth) : NULL;
    if (stack)
        return stack;

    static uintptr_t addresses[TRACE_FRAME_LIMIT + MOST_OWN_FRAMES];
    unsigned count = (unsigned)backtrace((void **)addresses, sizeof addresses / sizeof *addresses);
    stack = intern(addresses, count);
    if (stack && uses_cache)
        stack_cache_add(depth, count, stack);
    return stack;
}

static bool are_wanted(void)
{
    return tracing || always_wanted;
}

__attribute__((noinline)) static const struct stack *take_stack(void (*begin)(void))
{
    int programs_errno = errno;
    begin();
    guard_take(&guard);
    const struct stack *stack = look_up_or_unwind(__builtin_frame_address(0));
    /* The check's messages have only native frames. */
    if (stack && tracing) {
        if (late_interpreter)
            examine_late_interpreter();
        stack = add_python(stack);
    }
    guard_release(&guard);
    undisturbed_end();
    if (tracing)
        note_unknown_python();
    errno = programs_errno;
    return stack;
}

const struct stack *stacks_current(void)
{
    ASSERT(lock_none_is_held());
    return are_wanted() ? take_stack(undisturbed_begin) : NULL;
}

const struct stack *stacks_current_with_signals(void)
{
    ASSERT(lock_none_is_held());
    return are_wanted() ? take_stack(undisturbed_begin_with_signals) : NULL;
}

const struct stack *stacks_current_unlocking(void)
{
    if (!are_wanted())
        return NULL;
    lock_release();
    const struct stack *stack = stacks_current();
    lock_take();
    return stack;
}
