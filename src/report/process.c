#include "report/process.h"

#include "report/quote.h"

#include <stdlib.h>
#include <unistd.h>

static int rank_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        return NO_RANK;
    char *end;
    long rank = strtol(text, &end, 10);
    return end != text && *end == '\0' && rank >= 0 && rank <= INT_MAX ? (int)rank : NO_RANK;
}

/* The innermost launcher comes first: torchrun and mpirun both run under Slurm. */
static int read_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK",
                                            "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    int rank = getenv("WORLD_SIZE") ? rank_in("RANK") : NO_RANK;
    for (size_t i = 0; rank == NO_RANK && i < sizeof variables / sizeof *variables; i++)
        rank = rank_in(variables[i]);
    return rank;
}

static char *read_command(void)
{
    char *command = NULL;
    size_t length;
    FILE *out = open_memstream(&command, &length);
    if (!out)
        return NULL;
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    if (arguments) {
        char *argument = NULL;
        size_t capacity = 0;
        for (int i = 0; getdelim(&argument, &capacity, '\0', arguments) >= 0; i++) {
            fputs(i > 0 ? " " : "", out);
            quote_for_shell(out, argument);
        }
        free(argument);
        fclose(arguments);
    }
    fclose(out);
    return command;
}

void process_describe(struct process *process, uint64_t started)
{
    *process = (struct process){.pid = getpid(),
                                .rank = read_rank(),
                                .command = read_command(),
                                .folder = getcwd(NULL, 0),
                                .started = started};
    gethostname(process->host, sizeof process->host - 1);
}
