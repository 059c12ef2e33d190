/* cupool run, and cupool options. */
#include "command/cli/commands.h"
#include "command/cli/destinations.h"
#include "command/cli/preload.h"
#include "command/cli/settings.h"
#include "os/message.h"
#include "os/process.h"
#include "os/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] = "Usage: cupool run [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
                           "Runs a command with cupool's pools, as do the programs that it starts. "
                           "The exit status is the\n"
                           "command's; or 125 if cupool refuses an option, 126 if the command "
                           "can't run, and 127 if it is\n"
                           "not found. Each option takes a value, and overrides its variable.\n\n";

int refuse_to_run(const char *reason)
{
    message("%s", reason);
    return RUN_REFUSED;
}

int exec_command(char **command)
{
    char now[24];
    snprintf(now, sizeof now, "%" PRIu64, read_clock(CLOCK_REALTIME));
    setenv(RUN_START_VARIABLE, now, true);
    execvp(command[0], command);
    int cause = errno;
    message("can't run %s: %s", command[0], strerror(cause));
    return cause == ENOENT ? RUN_NOT_FOUND : RUN_NOT_RUNNABLE;
}

cupool_status prepare_to_run(const struct known_flag *own, char **arguments, bool *wants_help)
{
    cupool_status status = settings_apply(own, arguments, FLAGS_FIRST, wants_help);
    if (status != CUPOOL_OK || *wants_help)
        return status;
    if (!arguments[1])
        return FAIL_USAGE(arguments[0], "a COMMAND is needed");
    status = destinations_check();
    return status == CUPOOL_OK ? preload_add() : status;
}

int run_program(char **arguments)
{
    bool wants_help;
    if (prepare_to_run(&(struct known_flag){0}, arguments, &wants_help) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    if (wants_help) {
        fputs(help, stdout);
        settings_print(stdout);
        return 0;
    }
    /* exec rather than fork, so that the command gets signals directly and gives its own exit
     * status. */
    return exec_command(arguments + 1);
}

int run_options(char **arguments)
{
    if (!arguments[1]) {
        settings_print(stdout);
        return 0;
    }
    /* Any argument brings the usage, so the parser's own message isn't needed. */
    bool wants_help;
    flags_parse(arguments, &(struct known_flag){0}, FLAGS_FIRST, &wants_help);
    fputs(
        "Usage: cupool options\n\nLists each option of cupool run, with its variable and value.\n",
        wants_help ? stdout : stderr);
    return wants_help ? 0 : CUPOOL_ERROR_INVALID_ARGUMENT;
}
