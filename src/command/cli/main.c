/* The cupool command. Its exit status is a cupool_status, unless it runs a program. */
#include "command/cli/commands.h"
#include "command/cli/flags.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name, *summary;
    int (*run)(char **arguments);
} commands[] = {
    {"run", "run a program with cupool's pools", run_program},
#ifdef CUPOOL_REPORTS
    {"compare", "run a program several times, and say whether cupool makes it faster", run_compare},
#endif
    {"options", "list the options of run", run_options},
#ifdef CUPOOL_REPORTS
    {"report", "show where a traced program's memory went", run_report},
    {"pack", "store names and lines in a trace, to read it on another machine", run_pack},
    {"where", "find the source lines of a call stack", run_where},
#endif
    {"replay", "try settings on a trace, with no GPU", run_replay},
    {"kernels", "show the registers, memory and occupancy of a file's kernels", run_kernels},
};

#define COMMAND_COUNT (sizeof commands / sizeof *commands)

static void print_help(FILE *out)
{
    fputs("Usage: cupool COMMAND [ARGUMENT...]\n"
          "       cupool help [COMMAND] | --help | --version\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\n`cupool COMMAND --help` describes one.\n", out);
}

static int dispatch(int count, char **arguments)
{
    if (count < 1) {
        print_help(stderr);
        return CUPOOL_ERROR_INVALID_ARGUMENT;
    }
    const char *word = arguments[0];
    bool is_help = strcmp(word, "help") == 0;
    if (is_help && count > 1 && strcmp(arguments[1], "help") != 0)
        return dispatch(2, (char *[]){arguments[1], "--help", NULL});
    if (is_help || asks_for_help(word)) {
        print_help(stdout);
        return CUPOOL_OK;
    }
    if (strcmp(word, "--version") == 0) {
        puts("cupool " CUPOOL_VERSION_TEXT);
        return CUPOOL_OK;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(arguments);
    fprintf(stderr, "cupool: \"%s\" is not a command; try cupool --help\n", word);
    return CUPOOL_ERROR_INVALID_ARGUMENT;
}

int main(int count, char **arguments)
{
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fprintf(stderr, "cupool: can't write the output: %s\n", strerror(errno));
    return CUPOOL_ERROR_FILE;
}
