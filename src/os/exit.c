#include "os/exit.h"

#include "os/fork.h"

#include <stdatomic.h>

static RESET_IN_CHILD atomic_bool begun;

void exit_note_begun(void)
{
    begun = true;
}

bool exit_has_begun(void)
{
    return begun;
}
