/* cupool compare. */
#include "analysis/storage.h"
#include "analysis/text.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/settings.h"
#include "cli/trial.h"
#include "os/message.h"
#include "os/units.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAME = 0, DIFFERENT = 1, LONGEST_LINE = 200 };

static const char help[] =
    "Usage: cupool compare [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
    "Runs a command twice, without and then with pooling, and prints the time and the memory of\n"
    "each. The options are those of cupool run, and apply to the second run. The exit status is 0 "
    "if\n"
    "the two had the same standard output and status, and 1 if not; 125 to 127 are as for cupool "
    "run.\n";

static void print_row(const char *label, struct figure without, struct figure with)
{
    printf("%-28s%17s%17s\n", label, without.text, with.text);
}

static struct figure ending_of(int status)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, WIFEXITED(status) ? "%d" : "signal %d",
             WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return figure;
}

static void print_figures(const struct trial *without, const struct trial *with)
{
    print_row("", (struct figure){"without pooling"}, (struct figure){"with pooling"});
    print_row("wall time", text_time(without->wall_time), text_time(with->wall_time));
    if (without->status != 0 || with->status != 0)
        print_row("exit status", ending_of(without->status), ending_of(with->status));
    if (without->reports == 0 || with->reports == 0) {
        puts("A run left no report: it didn't start CUDA, or it ended at once.");
        return;
    }
    print_row("time in allocation calls", text_time((uint64_t)(without->call_seconds * SECOND)),
              text_time((uint64_t)(with->call_seconds * SECOND)));
    print_row("allocations", text_count(without->allocations), text_count(with->allocations));
    print_row("hits", text_count(without->hits), text_count(with->hits));
    static const char *const labels[][2] = {{"GPU memory, peak live", "GPU memory, peak reserved"},
                                            {"pinned, peak live", "pinned, peak reserved"}};
    for (int i = 0; i < 2; i++) {
        if (without->peak_live[i] + with->peak_live[i] == 0)
            continue;
        print_row(labels[i][0], text_bytes(without->peak_live[i]), text_bytes(with->peak_live[i]));
        print_row(labels[i][1], text_bytes(without->peak_reserved[i]),
                  text_bytes(with->peak_reserved[i]));
    }
    if (with->reports > 1)
        printf("All but the wall time are sums over %zu processes.\n", with->reports);
}

struct side {
    FILE *file;
    char *line;
    size_t capacity;
    ssize_t length; /* -1 past the end */
};

static bool advance(struct side *side)
{
    side->length =
        side->file && side->length >= 0 ? getline(&side->line, &side->capacity, side->file) : -1;
    return side->length >= 0;
}

static void close_side(struct side *side)
{
    free(side->line);
    if (side->file)
        fclose(side->file);
}

static void print_line(const char *label, const struct side *side)
{
    size_t length = side->length < 0 ? 0 : (size_t)side->length;
    length -= length > 0 && side->line[length - 1] == '\n';
    char *text = text_printable(length > 0 ? side->line : "", smaller(length, LONGEST_LINE));
    printf("  %-9s%s\n", label, side->length < 0 ? "(the output has ended)" : text);
    free(text);
}

static bool compare_outputs(const struct trial *without, const struct trial *with)
{
    struct side a = {.file = fopen(without->output, "re")};
    struct side b = {.file = fopen(with->output, "re")};
    size_t lines = 0;
    size_t differing = 0;
    for (; advance(&a) + advance(&b) > 0; lines++) {
        bool same = a.length == b.length && memcmp(a.line, b.line, (size_t)a.length) == 0;
        if (!same && differing++ == 0) {
            printf("The output differs, first at line %zu:\n", lines + 1);
            print_line("without", &a);
            print_line("with", &b);
        }
    }
    if (differing == 0)
        printf("The output matched (%s).\n", text_plural(lines, "line").text);
    else
        printf("That is %zu of %s.\n", differing, text_plural(lines, "line").text);
    close_side(&a);
    close_side(&b);
    return differing == 0;
}

static bool could_not_run(const struct trial *trial)
{
    int status = WIFEXITED(trial->status) ? WEXITSTATUS(trial->status) : 0;
    return trial->reports == 0 && (status == RUN_NOT_RUNNABLE || status == RUN_NOT_FOUND);
}

static int compare_in(const char *folder, char **command, struct trial *without, struct trial *with)
{
    if (trial_run(command, folder, false, without) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    if (could_not_run(without))
        return WEXITSTATUS(without->status);
    if (trial_run(command, folder, true, with) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    print_figures(without, with);
    return compare_outputs(without, with) && without->status == with->status ? SAME : DIFFERENT;
}

int run_compare(int count, char **arguments)
{
    (void)count;
    char **command;
    if (settings_apply(arguments + 1, &command) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    if (!command) {
        fputs(help, stdout);
        return 0;
    }
    if (!*command)
        return refuse_to_run("a COMMAND is needed; try cupool compare --help");
    if (preload_add() != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());

    /* The command may change its directory, and a % would be a field of CUPOOL_STATS. */
    const char *temporary = getenv("TMPDIR");
    bool usable = temporary && *temporary == '/' && !strchr(temporary, '%');
    char *folder = storage_print("%s/cupool-XXXXXX", usable ? temporary : "/tmp");
    struct trial trials[2] = {0};
    int status = RUN_REFUSED;
    if (mkdtemp(folder))
        status = compare_in(folder, command, &trials[0], &trials[1]);
    else
        message("can't make %s: %s", folder, strerror(errno));

    if (status == DIFFERENT)
        printf("Both outputs are in %s.\n", folder);
    for (int i = 0; i < 2; i++) {
        if (status != DIFFERENT && trials[i].output)
            unlink(trials[i].output);
        free(trials[i].output);
    }
    rmdir(folder);
    free(folder);
    return status;
}
