#include "os/held_message.h"

#include "os/message.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* An uncaught exception, a failed assertion, or the use of a null pointer. */
static const int crashes[] = {SIGABRT, SIGSEGV};

static struct message_line line;
static atomic_int holder; /* a pid, since a forked child has the handler too; or 0 */

static void write_once(void)
{
    if (atomic_exchange(&holder, 0) == getpid())
        write_all(STDERR_FILENO, line.text, line.length);
}

/* The action is the default again by now. A fault would come back by itself, but a signal that was
 * sent would not. */
static void write_and_crash(int signal)
{
    write_once();
    raise(signal);
}

static void replace_handlers(void (*from)(int), void (*to)(int))
{
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        struct sigaction action;
        if (sigaction(crashes[i], NULL, &action) == 0 && action.sa_handler == from)
            sigaction(crashes[i],
                      &(struct sigaction){.sa_handler = to, .sa_flags = (int)SA_RESETHAND}, NULL);
    }
}

void held_message_put(const char *text)
{
    message_format(&line, "%s", text);
    holder = getpid();
    replace_handlers(SIG_DFL, write_and_crash);
}

void held_message_end(bool needless)
{
    if (needless)
        holder = 0;
    write_once();
    replace_handlers(write_and_crash, SIG_DFL);
}
