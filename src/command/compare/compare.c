/* cupool compare. */
#include "command/analysis/json_report.h"
#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "command/cli/commands.h"
#include "command/compare/difference.h"
#include "command/compare/trial.h"
#include "os/message.h"
#include "os/table.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAME = 0, DIFFERENT = 1, BOTH_FAILED = 2 };

static const char help[] =
    "Usage: cupool compare [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
    "Runs a command twice, without and then with pooling, and prints the time and the memory of\n"
    "each. The options are those of cupool run, but for --stats and --time-calls, and apply to\n"
    "the second run. The exit status is 0 if the two succeeded with the same standard output, 1 "
    "if\n"
    "their output or status differed, and 2 if both failed alike; 125 to 127 are as for cupool "
    "run.\n";

/* A trial, with sums over the reports of its processes. */
struct side {
    struct trial trial;
    size_t reports, unfinished, unread;
    uint64_t call_time, allocations, failures, hits;
    uint64_t poolable;                       /* of those allocations */
    uint64_t peak_live[2], peak_reserved[2]; /* on GPUs, and pinned */
};

static void add_pool(struct side *side, const struct stats *pool)
{
    /* The process that has exported that memory counts it. */
    if (pool->kind == KIND_IMPORTED)
        return;
    bool is_poolable = !kind_is_external(pool->kind) || kind_is_async(pool->kind);
    side->allocations += pool->allocations;
    side->poolable += is_poolable ? pool->allocations : 0;
    side->failures += pool->failures;
    side->hits += pool->hits;
    bool on_host = kind_location(pool->kind) == LOCATION_HOST;
    side->peak_live[on_host] += pool->peak_bytes;
    side->peak_reserved[on_host] +=
        is_poolable ? pool->peak_reserved_bytes + pool->peak_created_reserved_bytes
                    : pool->peak_bytes;
}

static void add_report(struct side *side, const char *path)
{
    FILE *file = fopen(path, "re");
    struct json_report report = {0};
    bool was_read = file && json_report_read(&report, file, path) == CUPOOL_OK;
    side->reports += was_read;
    side->unread += !was_read;
    side->unfinished += report.running;
    side->call_time += report.call_time;
    for (size_t i = 0; i < report.pool_count; i++)
        add_pool(side, &report.pools[i]);
    free(report.pools);
    if (file)
        fclose(file);
}

/* Adds up the JSON reports in the folder. It then removes every file but the .txt outputs, since a
 * process that was killed can leave a temporary file too. */
static void collect_reports(struct side *side, const char *folder)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');
        char *path = storage_print("%s/%s", folder, entry->d_name);
        if (dot && strcmp(dot, ".json") == 0)
            add_report(side, path);
        if (!dot || strcmp(dot, ".txt") != 0)
            unlink(path);
        free(path);
    }
    if (listing)
        closedir(listing);
}

static void print_row(const char *label, struct cell without, struct cell with)
{
    static const struct table table = {.left_columns = 1, .widths = {28, 17, 17}};
    table_print_row(stdout, &table, label, without.text, with.text, NULL);
}

static struct cell exit_status_text(int status)
{
    return WIFEXITED(status) ? cell_of("%d", WEXITSTATUS(status))
                             : cell_of("signal %d", WTERMSIG(status));
}

static void print_caveats(const char *label, const struct side *side)
{
    if (side->unfinished > 0)
        printf("%s, the figures are too low: %zu of %s stopped short, as after a signal.\n", label,
               side->unfinished, text_plural(side->reports, "report").text);
    if (side->unread > 0)
        printf("%s, the figures are too low: %s could not be read.\n", label,
               text_plural(side->unread, "report").text);
}

static void print_figures(const struct side *without, const struct side *with)
{
    print_row("", (struct cell){"without pooling"}, (struct cell){"with pooling"});
    print_row("wall time", text_time(without->trial.wall_time), text_time(with->trial.wall_time));
    if (without->trial.status != 0 || with->trial.status != 0)
        print_row("exit status", exit_status_text(without->trial.status),
                  exit_status_text(with->trial.status));
    if (without->reports == 0 || with->reports == 0) {
        puts("A run left no report: it didn't start CUDA, it ended at once, or the disk is full.");
        return;
    }
    print_row("time in allocation calls", text_time(without->call_time),
              text_time(with->call_time));
    print_row("allocations", text_count(without->allocations), text_count(with->allocations));
    if (without->failures + with->failures > 0)
        print_row("failed allocations", text_count(without->failures), text_count(with->failures));
    print_row("hits", text_count(without->hits), text_count(with->hits));
    static const char *const labels[][2] = {{"GPU memory, peak live", "GPU memory, peak reserved"},
                                            {"pinned, peak live", "pinned, peak reserved"}};
    for (int i = 0; i < 2; i++) {
        if (without->peak_live[i] + with->peak_live[i] == 0)
            continue;
        print_row(labels[i][0], bytes_text(without->peak_live[i]), bytes_text(with->peak_live[i]));
        print_row(labels[i][1], bytes_text(without->peak_reserved[i]),
                  bytes_text(with->peak_reserved[i]));
    }
    if (without->reports != with->reports)
        printf("Not as many processes left a report: %zu without pooling, and %zu with.\n",
               without->reports, with->reports);
    else if (with->reports > 1)
        printf("All but the wall time are sums over %zu processes.\n", with->reports);
    print_caveats("Without pooling", without);
    print_caveats("With pooling", with);
}

static bool could_not_run(const struct side *side)
{
    int status = WIFEXITED(side->trial.status) ? WEXITSTATUS(side->trial.status) : 0;
    return side->reports == 0 && (status == RUN_NOT_RUNNABLE || status == RUN_NOT_FOUND);
}

static size_t finished(const struct side *side)
{
    return side->reports - side->unfinished;
}

/* The same output proves nothing about work that wasn't done. */
static int judge_same_output(const struct side sides[2], size_t lines)
{
    /* A script may hide the crash of one of its programs. */
    if (sides[0].trial.status != sides[1].trial.status ||
        finished(&sides[0]) != finished(&sides[1])) {
        puts("The runs ended differently, after the same output.");
        return DIFFERENT;
    }
    if (sides[0].trial.status != 0) {
        puts("Both runs failed, so this shows nothing about pooling.");
        return BOTH_FAILED;
    }
    const struct side *with = &sides[1];
    printf("The output matched (%s)%s.\n", text_plural(lines, "line").text,
           sides[0].unfinished + sides[0].unread + with->unfinished + with->unread > 0
               ? ", but not every process was seen to finish"
           : with->allocations == 0
               ? ", but with no allocation seen that shows nothing about pooling"
           : with->poolable == 0 ? ", but with no allocation of a kind that cupool pools that "
                                   "shows nothing about pooling"
                                 : "");
    return SAME;
}

static int compare_in(const char *folder, char **command, struct side sides[2])
{
    for (int i = 0; i < 2; i++) {
        cupool_status status = trial_run(&sides[i].trial, command);
        if (status != CUPOOL_OK)
            refuse_to_run(cupool_error_message());
        collect_reports(&sides[i], folder);
        if (status != CUPOOL_OK || trials_were_stopped())
            return RUN_REFUSED;
        if (could_not_run(&sides[0]))
            return WEXITSTATUS(sides[0].trial.status);
    }
    print_figures(&sides[0], &sides[1]);
    struct difference difference;
    if (difference_print(sides[0].trial.output, sides[1].trial.output, &difference) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    return difference.differing_lines > 0 ? DIFFERENT : judge_same_output(sides, difference.lines);
}

static int compare(char **command)
{
    /* TMPDIR must be absolute, since the command may change its directory. It must have no %, which
     * CUPOOL_STATS would expand. */
    const char *temporary = getenv("TMPDIR");
    bool usable = temporary && *temporary == '/' && !strchr(temporary, '%');
    char *folder = storage_print("%s/cupool-XXXXXX", usable ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        message("can't make %s: %s", folder, strerror(errno));
        free(folder);
        return RUN_REFUSED;
    }
    char *reports = storage_print("%s/%%h-%%p.json", folder);
    struct side sides[] = {
        {.trial = {.output = storage_print("%s/without-pooling.txt", folder), .reports = reports}},
        {.trial = {.pooling = true,
                   .output = storage_print("%s/with-pooling.txt", folder),
                   .reports = reports}},
    };
    int status = compare_in(folder, command, sides);
    if (status == DIFFERENT)
        printf("Both outputs are in %s.\n", folder);
    for (int i = 0; i < 2; i++) {
        if (status != DIFFERENT)
            unlink(sides[i].trial.output);
        free(sides[i].trial.output);
    }
    rmdir(folder);
    free(reports);
    free(folder);
    return status;
}

int run_compare(char **arguments)
{
    /* Each trial sets these variables itself. One in the environment may be meant for other
     * commands, so it gets only a warning. The same option as a flag is refused below. */
    static const char *const reserved[] = {"CUPOOL_STATS", "CUPOOL_TIME_CALLS", NULL};
    for (const char *const *name = reserved; *name; name++) {
        if (getenv(*name))
            message("compare ignores %s", *name);
        unsetenv(*name);
    }
    bool wants_help;
    if (prepare_to_run(arguments, &wants_help) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    if (wants_help) {
        fputs(help, stdout);
        return 0;
    }
    for (const char *const *name = reserved; *name; name++)
        if (getenv(*name))
            return refuse_to_run(
                "compare sets --stats and --time-calls itself; for a report, use cupool run");

    trials_begin();
    int status = compare(arguments + 1);
    trials_end();
    return status;
}
