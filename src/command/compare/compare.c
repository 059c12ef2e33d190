/* cupool compare. rounds.c gathers the evidence, verdict.c judges it, and result.h shows that. */
#include "command/analysis/storage.h"
#include "command/cli/commands.h"
#include "command/cli/settings.h"
#include "command/compare/result.h"
#include "command/compare/rounds.h"
#include "command/compare/sentence.h"
#include "command/compare/trial.h"
#include "options/options.h"
#include "os/message.h"
#include "os/quote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SAME = 0, DIFFERENT = 1, ALL_FAILED = 2 };

static const char help[] =
    "Usage: cupool compare [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
    "Says whether cupool makes a command faster, with the same output. It RUNS THE COMMAND "
    "SEVERAL\n"
    "TIMES: once to warm up, and then bare, in default mode and in fast mode by turns. It stops\n"
    "when the answer is clear, after 10 rounds, or before a round that would end past 5 "
    "minutes.\n\n"
    "  --runs N      time each mode N times, from 1 to 100, however long that takes\n"
    "  --mode MODE   try only this mode against the bare runs: default or fast\n"
    "  --json        print the result as JSON\n\n"
    "The other options are those of cupool run, but for --stats and --time-calls. They don't "
    "apply\n"
    "to the bare runs. The exit status is 0 if the runs succeeded with the same standard output, "
    "1\n"
    "if their output or status differed, even in a printed time, and 2 if all failed alike. Fast\n"
    "mode counts for that only with --mode fast. 125 to 127 are as for cupool run.\n";

/* What `print(out, ...)` writes to `out`. The caller frees it. */
#define PRINTED(print, ...)                                        \
    ({                                                             \
        char *text;                                                \
        size_t length;                                             \
        FILE *out = storage_check(open_memstream(&text, &length)); \
        print(out, ##__VA_ARGS__);                                 \
        fclose(out);                                               \
        (char *)storage_check(text);                               \
    })

static void print_command(FILE *out, char **command)
{
    for (char **word = command; *word; word++) {
        fputs(word == command ? "" : " ", out);
        quote_for_shell(out, *word);
    }
}

static void print_line_to_copy(FILE *out, const struct result *result, const char *options)
{
    quote_for_shell(out, program_invocation_name);
    fputs(result->verdict.side == SIDE_FAST ? " run --mode fast" : " run", out);
    fprintf(out, "%s -- %s", options, result->command);
}

static bool differs(const struct runs *runs)
{
    return runs->count > 0 && (runs->ended_differently || runs->output != MATCH_SAME);
}

/* Fast mode isn't meant for every program, so it counts only as the user's own choice. */
static int exit_status_of(const struct evidence *evidence)
{
    if (differs(&evidence->sides[SIDE_BARE]) || differs(&evidence->sides[SIDE_POOLED]))
        return DIFFERENT;
    return evidence->warm_up_status != 0 ? ALL_FAILED : SAME;
}

static void print_result(const struct plan *plan, struct result result, bool as_json)
{
    /* Options from the environment become flags, so that the line works in another shell too. */
    char *options = PRINTED(settings_print_given);
    result.verdict = verdict_of(result.evidence);
    result.command = PRINTED(print_command, plan->command);
    result.sentence = PRINTED(sentence_print, result.evidence, &result.verdict, options);
    if (result.verdict.finding == FOUND_FASTER)
        result.line_to_copy = PRINTED(print_line_to_copy, &result, options);
    if (as_json)
        result_print_json(&result);
    else
        result_print_text(&result);
    free(options);
    free(result.command);
    free(result.sentence);
    free(result.line_to_copy);
}

static int compare_in_folder(const struct plan *plan, bool as_json)
{
    struct evidence evidence = {0};
    struct printouts printouts = {0};
    bool keep_outputs = false;
    int status = rounds_run(plan, &evidence, &printouts);
    if (status == 0) {
        for (enum side side = 0; side < SIDE_COUNT; side++)
            keep_outputs |= differs(&evidence.sides[side]);
        struct result result = {&evidence, &printouts,
                                .kept_folder = keep_outputs ? plan->folder : NULL};
        print_result(plan, result, as_json);
        status = exit_status_of(&evidence);
    }
    printouts_release(&printouts, keep_outputs);
    return status;
}

static int compare(struct plan plan, bool as_json)
{
    /* TMPDIR must be absolute, since the command may change its directory. It must have no %, which
     * CUPOOL_STATS would expand. */
    const char *temporary = getenv("TMPDIR");
    bool usable = temporary && *temporary == '/' && !strchr(temporary, '%');
    char *folder = storage_print("%s/cupool-XXXXXX", usable ? temporary : "/tmp");
    int status = RUN_REFUSED;
    if (mkdtemp(folder)) {
        plan.folder = folder;
        status = compare_in_folder(&plan, as_json);
        rmdir(folder);
    } else {
        message("can't make %s: %s", folder, strerror(errno));
    }
    free(folder);
    return status;
}

/* NULL if the user has chosen none. A blank value is no choice, and is kept out of the line to
 * copy. */
static const char *chosen_mode(void)
{
    const struct option_row *row = option_table;
    while (strcmp(row->name, OPTION_PREFIX "MODE") != 0)
        row++;
    const char *value = getenv(row->name);
    if (!value || !value[strspn(value, " \t\r\n\"'")]) {
        unsetenv(row->name);
        return NULL;
    }
    struct options options = {0};
    option_parse(row, value, &options, &(struct option_fault){0});
    return options.mode == MODE_FAST ? "fast" : "default";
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
    const char *runs = NULL;
    bool as_json = false;
    const struct known_flag own[] = {
        {"--runs", .value = &runs}, {"--json", .present = &as_json}, {0}};
    bool wants_help;
    if (prepare_to_run(own, arguments, &wants_help) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());
    if (wants_help) {
        fputs(help, stdout);
        return 0;
    }
    for (const char *const *name = reserved; *name; name++)
        if (getenv(*name))
            return refuse_to_run(
                "compare sets --stats and --time-calls itself; for a report, use cupool run");
    struct plan plan = {.command = arguments + 1, .mode = chosen_mode()};
    if (runs && flags_parse_count("--runs", runs, MOST_RUNS, &plan.rounds) != CUPOOL_OK)
        return refuse_to_run(cupool_error_message());

    trials_begin();
    int status = compare(plan, as_json);
    trials_end();
    return status;
}
