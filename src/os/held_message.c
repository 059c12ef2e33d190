#include "os/held_message.h"

#include <signal.h>
#include <stdatomic.h>

/* An uncaught exception, a failed assertion, or the use of a null pointer. */
static const int crashes[] = {SIGABRT, SIGSEGV};

static struct message_line line;
static atomic_bool is_held;

/* Another handler may have been installed since, and call this one. So the default action has to be
 * put back here, and not by SA_RESETHAND. */
static void write_and_crash(int number)
{
    if (atomic_exchange(&is_held, false))
        message_write(&line);
    signal(number, SIG_DFL);
    raise(number);
}

static void replace_handlers(void (*from)(int), void (*to)(int))
{
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        struct sigaction action;
        if (sigaction(crashes[i], NULL, &action) == 0 && action.sa_handler == from)
            signal(crashes[i], to);
    }
}

void held_message_put(const struct message_line *to_hold)
{
    line = *to_hold;
    is_held = true;
    replace_handlers(SIG_DFL, write_and_crash);
}

bool held_message_take(struct message_line *taken)
{
    bool was_held = atomic_exchange(&is_held, false);
    if (was_held) {
        *taken = line;
        replace_handlers(write_and_crash, SIG_DFL);
    }
    return was_held;
}
