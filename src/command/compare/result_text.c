#include "command/analysis/text.h"
#include "command/compare/result.h"
#include "command/compare/sentence.h"
#include "os/table.h"

#include <stdlib.h>
#include <string.h>

enum row {
    ROW_WALL_TIME,
    ROW_SHORTEST,
    ROW_LONGEST,
    ROW_STATUS,
    /* The rest come from the reports. */
    ROW_CALL_TIME,
    ROW_ALLOCATIONS,
    ROW_FAILURES,
    ROW_HITS,
    ROW_GPU_LIVE,
    ROW_GPU_RESERVED,
    ROW_PINNED_LIVE,
    ROW_PINNED_RESERVED,
    ROW_COUNT
};

struct entry {
    const char *label;
    struct cell cell;
    bool is_needed; /* a row is shown if any side needs it */
};

static void fill_column(struct entry column[ROW_COUNT], const struct runs *runs)
{
    uint64_t shortest = UINT64_MAX;
    uint64_t longest = 0;
    for (size_t i = 0; i < runs->count; i++) {
        shortest = smaller(shortest, runs->wall_times[i]);
        longest = larger(longest, runs->wall_times[i]);
    }
    const struct figures *sums = &runs->figures;
    const uint64_t *live = sums->peak_live;
    const uint64_t *reserved = sums->peak_reserved;
    bool reported = sums->reports > 0;
    const struct entry entries[] = {
        {"wall time", text_time(median_of(runs->wall_times, runs->count)), true},
        {"  shortest", text_time(shortest), runs->count > 1},
        {"  longest", text_time(longest), runs->count > 1},
        {"exit status", status_text(runs->status), runs->status != 0},
        {"time in allocation calls", text_time(median_of(runs->call_times, runs->count)), reported},
        {"allocations", text_count(sums->allocations), reported},
        {"failed allocations", text_count(sums->failures), sums->failures > 0},
        {"hits", text_count(sums->hits), reported},
        {"GPU memory, peak live", bytes_text(live[0]), live[0] > 0},
        {"GPU memory, peak reserved", bytes_text(reserved[0]), live[0] > 0},
        {"pinned, peak live", bytes_text(live[1]), live[1] > 0},
        {"pinned, peak reserved", bytes_text(reserved[1]), live[1] > 0},
    };
    _Static_assert(sizeof entries == ROW_COUNT * sizeof *entries, "one for each row");
    memcpy(column, entries, sizeof entries);
    for (enum row row = ROW_CALL_TIME; !reported && row < ROW_COUNT; row++)
        column[row].cell = cell_of("-");
}

static void print_table(const struct runs *sides, size_t count)
{
    static const struct table table = {.left_columns = 1, .widths = {28, 13, 13, 13}};
    struct entry columns[SIDE_COUNT][ROW_COUNT] = {0};
    for (size_t side = 0; side < count; side++)
        fill_column(columns[side], &sides[side]);
    bool has_fast = count > SIDE_FAST;
    table_print_row(stdout, &table, "", sides[0].name, sides[1].name,
                    has_fast ? sides[2].name : NULL, NULL);
    for (enum row row = 0; row < ROW_COUNT; row++)
        if (columns[0][row].is_needed || columns[1][row].is_needed || columns[2][row].is_needed)
            table_print_row(stdout, &table, columns[0][row].label, columns[0][row].cell.text,
                            columns[1][row].cell.text, has_fast ? columns[2][row].cell.text : NULL,
                            NULL);
}

static void print_notes_on_reports(const struct runs *sides, size_t count)
{
    size_t processes = sides[SIDE_BARE].figures.reports;
    if (processes > 1)
        printf("All but the wall time are sums over %zu processes.\n", processes);
    for (const struct runs *side = sides; side < sides + count; side++) {
        const struct figures *sums = &side->figures;
        if (sums->reports != processes)
            printf("Not as many processes left a report: %zu bare, and %zu in %s mode.\n",
                   processes, sums->reports, side->name);
        if (sums->unfinished > 0)
            printf("The %s figures are too low: %zu of %s stopped short, as after a signal.\n",
                   side->name, sums->unfinished, text_plural(sums->reports, "report").text);
        if (sums->unread > 0)
            printf("The %s figures are too low: %s could not be read.\n", side->name,
                   text_plural(sums->unread, "report").text);
    }
}

static void print_line(const char *label, const char *text)
{
    printf("  %-9s%s\n", label, text ? text : "(the output has ended)");
}

static void print_difference(const struct result *result, enum side side)
{
    const struct difference *difference = &result->printouts->differences[side];
    printf(" in %s of %s, first at line %zu:\n", text_count(difference->count).text,
           text_plural(result->printouts->lines, "line").text, difference->first);
    print_line("bare", difference->expected);
    print_line(result->evidence->sides[side].name, difference->found);
}

/* So that the user can see whether all those numbers are timings. */
static void print_varying_lines(const struct result *result)
{
    const struct printouts *printouts = result->printouts;
    printf("The bare runs differ among themselves in %zu of %s:\n", printouts->varying_count,
           text_plural(printouts->lines, "line").text);
    for (size_t i = 0; i < printouts->varying_count; i++) {
        const struct varying_line *line = &printouts->varying[i];
        print_line("bare", line->expected);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (line->found[side])
                print_line(result->evidence->sides[side].name, line->found[side]);
    }
}

static void print_notes_on_outputs(const struct result *result, size_t count)
{
    const struct printouts *printouts = result->printouts;
    const struct runs *sides = result->evidence->sides;
    if (sides[SIDE_BARE].output == MATCH_BUT_NUMBERS) {
        print_varying_lines(result);
    } else if (sides[SIDE_BARE].output != MATCH_SAME) {
        fputs("The bare runs differ among themselves", stdout);
        print_difference(result, SIDE_BARE);
    }
    bool all_match = !verdict_has_failure(result->evidence);
    bool any_is_incomplete = false;
    for (enum side side = 0; side < count; side++) {
        any_is_incomplete |= sides[side].figures.unfinished + sides[side].figures.unread > 0;
        all_match &= sides[side].output == MATCH_SAME && !sides[side].ended_differently;
        if (sides[side].output != MATCH_DIFFERENT)
            continue;
        printf("In %s mode, the output differs", sides[side].name);
        print_difference(result, side);
    }
    if (all_match)
        printf("The output matched (%s)%s.\n", text_plural(printouts->lines, "line").text,
               any_is_incomplete ? ", but not every process was seen to finish" : "");
    if (result->kept_folder) {
        char *folder = text_printable(result->kept_folder, strlen(result->kept_folder));
        printf("The outputs are in %s.\n", folder);
        free(folder);
    }
}

static void print_note_on_fast_mode(const struct result *result)
{
    const struct runs *fast = &result->evidence->sides[SIDE_FAST];
    if (fast->count == 0 || verdict_has_failure(result->evidence))
        return;
    if (fast->ended_differently || fast->output == MATCH_DIFFERENT)
        printf("Don't use fast mode: %s.\n",
               fast->ended_differently ? "a run ended differently" : "it changed the output");
    else if (result->evidence->printed_nothing)
        puts("Fast mode is not recommended without an output to check.");
    else if (result->line_to_copy && result->verdict.side != SIDE_FAST)
        puts("Fast mode shows no clear gain over default mode.");
}

static void print_recommendation(const struct result *result)
{
    const struct runs *chosen = &result->evidence->sides[result->verdict.side];
    if (strcmp(chosen->name, "fast") == 0)
        puts("Fast mode assumes that the program never counts on a free to wait for the GPU, "
             "doesn't fork with\npinned memory, has memory to spare, and sends none to a program "
             "that isn't under cupool.");
    if (result->evidence->printed_nothing)
        puts("If its results are right, run it as:");
    else if (chosen->output != MATCH_SAME)
        puts("If those numbers are timings and not results, run it as:");
    else
        puts("Run it as:");
    printf("  %s\n", result->line_to_copy);
}

void result_print_text(const struct result *result)
{
    const struct runs *sides = result->evidence->sides;
    size_t count = sides[SIDE_FAST].count > 0 ? SIDE_COUNT : SIDE_FAST;
    printf("The program ran %zu times: a warm-up, and %s.%s\n",
           1 + sides[SIDE_BARE].count + sides[SIDE_POOLED].count + sides[SIDE_FAST].count,
           text_plural(sides[SIDE_BARE].count, "round").text,
           sides[SIDE_BARE].count > 1 ? " Times are medians." : "");
    print_table(sides, count);
    print_notes_on_reports(sides, count);
    print_notes_on_outputs(result, count);
    print_note_on_fast_mode(result);
    printf("\n%s\n", result->sentence);
    if (result->line_to_copy)
        print_recommendation(result);
}
