#include "command/compare/rounds.h"

#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "command/cli/commands.h"
#include "command/compare/figures.h"
#include "command/compare/frameworks.h"
#include "command/compare/trial.h"
#include "command/compare/verdict.h"
#include "command/reader/progress.h"
#include "os/message.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct rounds {
    const struct plan *plan;
    struct evidence *evidence;
    struct printouts *printouts;
    bool tries_fast;
    size_t bare_finished; /* processes of the first timed run that were seen to finish */
};

/* Returns false if the comparison can't go on. */
static bool run_once(struct rounds *rounds, struct printout output, struct trial *trial,
                     struct figures *figures)
{
    char *reports = storage_print("%s/%%h-%%p.json", rounds->plan->folder);
    trial->output = output.path;
    trial->reports = reports;
    cupool_status status = trial_run(trial, rounds->plan->command);
    progress_hide();
    if (status != CUPOOL_OK)
        refuse_to_run(cupool_error_message());
    free(reports);
    *figures = figures_collect(rounds->plan->folder);
    printouts_add(rounds->printouts, output);
    return status == CUPOOL_OK && !trials_were_stopped();
}

static void look_for_framework(void *argument)
{
    struct rounds *rounds = argument;
    if (!rounds->evidence->framework)
        rounds->evidence->framework = framework_find(rounds->plan->folder);
}

/* Returns as rounds_run does. */
static int warm_up(struct rounds *rounds)
{
    /* Watching would disturb a timed run. */
    struct trial trial = {.watch = look_for_framework, .watch_argument = rounds};
    struct printout output = {storage_print("%s/warm-up.txt", rounds->plan->folder), SIDE_BARE,
                              true};
    struct figures figures;
    progress_show("warming up... ");
    if (!run_once(rounds, output, &trial, &figures))
        return RUN_REFUSED;
    rounds->evidence->warm_up_time = trial.wall_time;
    rounds->evidence->warm_up_status = trial.status;
    rounds->tries_fast = !rounds->plan->mode && trial.status == 0 && figures.poolable > 0;
    int status = WIFEXITED(trial.status) ? WEXITSTATUS(trial.status) : 0;
    bool could_not_run = status == RUN_NOT_RUNNABLE || status == RUN_NOT_FOUND;
    return could_not_run && figures.reports == 0 ? status : 0;
}

static char *output_path(const char *folder, enum side side, size_t round)
{
    static const char *const stems[] = {"without-pooling", "with-pooling", "fast-mode"};
    return round == 1 ? storage_print("%s/%s.txt", folder, stems[side])
                      : storage_print("%s/%s-%zu.txt", folder, stems[side], round);
}

static bool time_side(struct rounds *rounds, enum side side)
{
    const struct plan *plan = rounds->plan;
    struct evidence *evidence = rounds->evidence;
    struct runs *runs = &evidence->sides[side];
    size_t round = runs->count + 1;
    uint64_t last = round > 1 ? runs->wall_times[round - 2] : evidence->warm_up_time;
    progress_show("round %zu of %s%zu, %s, about %s... ", round, plan->rounds ? "" : "at most ",
                  plan->rounds ? plan->rounds : MOST_ROUNDS, runs->name, text_time(last).text);

    struct trial trial = {.pooling = side != SIDE_BARE, .mode = runs->name};
    struct printout output = {output_path(plan->folder, side, round), side, false};
    if (!run_once(rounds, output, &trial, &runs->figures))
        return false;
    runs->wall_times[runs->count] = trial.wall_time;
    runs->call_times[runs->count++] = runs->figures.call_time;
    runs->status = trial.status;

    /* A script may hide the crash of one of its programs. The warm-up is no measure for that, since
     * it may start more of them to fill a cache. */
    size_t finished = runs->figures.reports - runs->figures.unfinished;
    if (side == SIDE_BARE && round == 1)
        rounds->bare_finished = finished;
    runs->ended_differently =
        trial.status != evidence->warm_up_status || finished != rounds->bare_finished;
    return true;
}

/* Every other round goes backwards, so that a machine that drifts favours no side. Fast mode is
 * never last: the files that the program leaves behind are not from a mode that may not suit it. */
static bool run_round(struct rounds *rounds)
{
    static const enum side orders[2][SIDE_COUNT] = {{SIDE_BARE, SIDE_FAST, SIDE_POOLED},
                                                    {SIDE_POOLED, SIDE_FAST, SIDE_BARE}};
    const struct runs *sides = rounds->evidence->sides;
    const enum side *order = orders[sides[SIDE_BARE].count % 2];
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        if (order[i] == SIDE_FAST && (!rounds->tries_fast || sides[SIDE_FAST].ended_differently))
            continue;
        if (!time_side(rounds, order[i]))
            return false;
    }
    return true;
}

static bool compare_printouts(struct rounds *rounds)
{
    struct runs *sides = rounds->evidence->sides;
    if (printouts_compare(rounds->printouts, sides[SIDE_BARE].count) != CUPOOL_OK) {
        refuse_to_run(cupool_error_message());
        return false;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        sides[side].output = rounds->printouts->matches[side];
    rounds->evidence->printed_nothing = rounds->printouts->lines == 0;
    return true;
}

static bool run_chosen_rounds(struct rounds *rounds)
{
    const struct evidence *evidence = rounds->evidence;
    while (evidence->sides[SIDE_BARE].count < rounds->plan->rounds &&
           !verdict_has_failure(evidence))
        if (!run_round(rounds))
            return false;
    return compare_printouts(rounds);
}

/* The outputs count in each round, or a mode that is about to be ruled out could end the rounds. */
static bool run_until_clear(struct rounds *rounds)
{
    while (verdict_wants_another_round(rounds->evidence))
        if (!run_round(rounds) || !compare_printouts(rounds))
            return false;
    return true;
}

int rounds_run(const struct plan *plan, struct evidence *evidence, struct printouts *printouts)
{
    struct rounds rounds = {.plan = plan, .evidence = evidence, .printouts = printouts};
    evidence->sides[SIDE_BARE].name = "bare";
    evidence->sides[SIDE_POOLED].name = plan->mode ? plan->mode : "default";
    evidence->sides[SIDE_FAST].name = "fast";
    size_t most = 1 + (plan->rounds ? plan->rounds : MOST_ROUNDS) * (plan->mode ? 2 : 3);
    if (isatty(STDERR_FILENO))
        message("this runs your program up to %zu times, and hides its output; Ctrl-C stops it",
                most);

    int status = warm_up(&rounds);
    if (status != 0)
        return status;
    return (plan->rounds ? run_chosen_rounds(&rounds) : run_until_clear(&rounds)) ? 0 : RUN_REFUSED;
}
