/* Programs for the preload, which print "done".
 *
 *   stacks keep BLOCKS     allocates, and never frees
 *   stacks paths BITS      takes each of 2^BITS paths, in several rounds. A block's size names its
 *                          path. Each round prints how often cupool has called backtrace(). */
#include "support/driver_program.h"

#include <dlfcn.h>
#include <string.h>

#define OUT_OF_LINE __attribute__((noinline))

enum { ROUNDS = 4 };

static size_t unwindings, size;
static volatile size_t sink;

int backtrace(void **addresses, int room);
int backtrace(void **addresses, int room)
{
    static int (*next)(void **, int);
    if (!next)
        next = (int (*)(void **, int))dlsym(RTLD_NEXT, "backtrace");
    unwindings++;
    return next(addresses, room);
}

/* `path` has the choices that are left, below a leading 1. */
typedef void frame(size_t path);
static frame *const volatile ways[4];

static inline __attribute__((always_inline)) void go_on(size_t path)
{
    if (path < LENGTH(ways))
        MUST(cuMemFree(allocate(KIND_DEVICE, size)));
    else
        ways[path % LENGTH(ways)](path / LENGTH(ways));
}

static OUT_OF_LINE void plain(size_t path)
{
    go_on(path);
    sink = 1;
}

/* It leaves most of its frame as earlier calls have. */
static OUT_OF_LINE void hollow(size_t path)
{
    volatile size_t locals[40];
    locals[0] = 2;
    go_on(path);
    sink = locals[0];
}

static OUT_OF_LINE void variable(size_t path)
{
    volatile size_t locals[1 + path % 7 * 6];
    locals[0] = 3;
    go_on(path);
    sink = locals[0];
}

static OUT_OF_LINE void realigned(size_t path)
{
    _Alignas(64) volatile size_t aligned = 4;
    volatile size_t locals[1 + path % 3 * 2];
    locals[0] = aligned;
    go_on(path);
    sink = locals[0];
}

static frame *const volatile ways[4] = {plain, hollow, variable, realigned};

static void take_paths(size_t bits)
{
    size_t count = (size_t)1 << bits;
    for (size_t round = 0; round < ROUNDS; round++) {
        unwindings = 0;
        /* An odd stride visits them all, and each after another one than in the last round. */
        for (size_t i = 0; i < count; i++) {
            size = count + i * (2 * round * 37 + 1) % count;
            plain(size);
        }
        printf("%zu\n", unwindings);
    }
}

int main(int count, char **arguments)
{
    MUST(count != 3);
    size_t number = strtoul(arguments[2], NULL, 10);
    use_device(0);
    if (strcmp(arguments[1], "paths") == 0)
        take_paths(number);
    else
        while (number-- > 0)
            allocate(KIND_DEVICE, 1000);
    puts("done");
}
