#include "os/fork.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

extern char section_start[] __asm__("__start_cupool_reset_in_child")
    __attribute__((visibility("hidden")));
extern char section_end[] __asm__("__stop_cupool_reset_in_child")
    __attribute__((visibility("hidden")));

static unsigned generation;

/* Never read: it keeps what the parent had allocated reachable, for a child's leak checker. */
static RESET_IN_CHILD void *parents_variables;

void fork_reset_variables(void)
{
    size_t size = (uintptr_t)section_end - (uintptr_t)section_start;
    void *copy = malloc(size);
    if (copy)
        memcpy(copy, section_start, size);
    memset(section_start, 0, size);
    /* The compiler doesn't know that this has written to the variables. */
    __asm__ volatile("" ::: "memory");
    parents_variables = copy;
    generation++;
}

unsigned fork_generation(void)
{
    return generation;
}
