/* cupool report FILE... */
#include "command/analysis/history.h"
#include "command/analysis/html.h"
#include "command/analysis/perfetto.h"
#include "command/analysis/profile_reader.h"
#include "command/analysis/spread.h"
#include "command/analysis/storage.h"
#include "command/analysis/terminal.h"
#include "command/cli/commands.h"
#include "command/cli/flags.h"
#include "command/cli/inputs.h"
#include "command/cli/outputs.h"
#include "command/reader/progress.h"
#include "os/message.h"
#include "os/same_file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 10 };

static const char help[] =
    "Usage: cupool report TRACE... [OPTION...]\n"
    "       cupool report REPORT.json...\n\n"
    "Shows which lines of a program keep growing, held memory at the peak or when it ran out,\n"
    "leaked it and churned it, and what CUPOOL_CHECK found. `cupool run --trace app.trace ./app`\n"
    "records a trace. For JSON reports, it shows each figure's minimum, mean and maximum.\n\n"
    "  --top N           show up to N sites in a table (default: 10)\n"
    "  --from WHEN       also show what was allocated from then on, and is still live at\n"
    "  --to WHEN         this point; each is a time, such as 90s, or a mark, such as step:10\n"
    "  --stacks          show each whole call stack\n"
    "  --html FILE       also write a page with a chart, a flame graph and source lines\n"
    "  --no-source       leave the source lines out of that page\n"
    "  --perfetto FILE   also write Chrome trace JSON, for Perfetto\n"
    "  --sysroot FOLDER  find the program's files under this root, such as a container's\n"
    "  -h, --help        print this\n";

struct request {
    char **inputs;
    const char *top, *from, *to, *html, *perfetto;
    struct interval interval;
    char paths[3][PATH_MAX];
    bool help;

    struct dictionary files; /* the first path given for each file, by device and inode */
    const char *a_trace, *a_report;
    struct analysis analysis;
    struct spread spread;
};

static cupool_status parse(struct request *request, char **arguments)
{
    const char **sysroot = &request->analysis.symbols.sysroot;
    const struct known_flag flags[] = {
        {"--top", .value = &request->top},
        {"--from", .value = &request->from},
        {"--to", .value = &request->to},
        {"--stacks", .present = &request->analysis.by_stack},
        {"--html", .value = &request->html, .path = request->paths[0]},
        {"--no-source", .present = &request->analysis.omits_source},
        {"--perfetto", .value = &request->perfetto, .path = request->paths[1]},
        {"--sysroot", .value = sysroot, .path = request->paths[2]},
        {0},
    };
    cupool_status status = flags_parse(arguments, flags, FLAGS_ANYWHERE, &request->help);
    if (status != CUPOOL_OK || request->help)
        return status;
    if (!*request->inputs)
        return FAIL_USAGE("report", "a TRACE is needed");
    if (request->top)
        status = flags_parse_count("--top", request->top, SIZE_MAX, &request->analysis.top);
    if (status == CUPOOL_OK)
        status = interval_parse_bound("--from", (char *)request->from, &request->interval.from);
    if (status == CUPOOL_OK)
        status = interval_parse_bound("--to", (char *)request->to, &request->interval.to);
    if (status == CUPOOL_OK && *sysroot)
        status = flags_check_folder("--sysroot", *sysroot);
    if (status == CUPOOL_OK)
        status = outputs_check("--html", request->html, HTML_MARK);
    if (status == CUPOOL_OK)
        status = outputs_check("--perfetto", request->perfetto, PERFETTO_MARK);
    return status;
}

static cupool_status read_report(struct request *request, FILE *file, const char *path)
{
    struct json_report report;
    cupool_status status = json_report_read(&report, file, path);
    if (status == CUPOOL_OK) {
        spread_add(&request->spread, &report);
        request->a_report = path;
    }
    free(report.pools);
    return status;
}

static cupool_status read_trace(struct request *request, FILE *file, const char *path)
{
    struct analysis *analysis = &request->analysis;
    struct profile profile;
    size_t input_count = 0;
    while (request->inputs[input_count])
        input_count++;
    struct history *history = request->html ? history_create(input_count) : NULL;
    cupool_status status =
        profile_read(&profile, file, path, &analysis->symbols, &request->interval, history);
    if (status == CUPOOL_OK) {
        APPEND(analysis->profiles, analysis->profile_count, profile);
        request->a_trace = path;
    } else {
        profile_clear(&profile);
    }
    return status;
}

static bool is_a_repeat(struct request *request, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const char **first =
        dictionary_at_pair(&request->files, status.st_dev, status.st_ino, sizeof *first);
    if (*first)
        message("%s is the same file as %s, and counts once", path, *first);
    else
        *first = path;
    return *first != path;
}

static cupool_status read_input(void *context, const char *path)
{
    struct request *request = context;
    if (is_a_repeat(request, path))
        return CUPOOL_OK;
    FILE *file = fopen(path, "re");
    if (!file)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", path, strerror(errno));
    cupool_status status =
        (json_report_follows(file) ? read_report : read_trace)(request, file, path);
    fclose(file);
    return status;
}

static bool are_one_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           file_is_same(&first, &second);
}

static cupool_status write_file(const char *path, struct analysis *analysis, json_t *document,
                                void (*write)(FILE *, struct analysis *, json_t *))
{
    FILE *file = fopen(path, "we");
    if (file) {
        write(file, analysis, document);
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return CUPOOL_OK;
    }
    return cupool_fail(CUPOOL_ERROR_FILE, "can't write %s: %s", path, strerror(errno));
}

static cupool_status show_traces(struct request *request)
{
    struct analysis *analysis = &request->analysis;
    json_t *document = document_create(analysis);
    cupool_status status = CUPOOL_OK;
    if (request->html)
        status = write_file(request->html, analysis, document, html_write);
    if (status == CUPOOL_OK && are_one_file(request->html, request->perfetto))
        status = cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "--html and --perfetto both name %s",
                             request->html);
    if (status == CUPOOL_OK && request->perfetto)
        status = write_file(request->perfetto, analysis, document, perfetto_write);
    progress_hide();
    if (status == CUPOOL_OK)
        terminal_document(stdout, document, analysis->by_stack);
    json_decref(document);
    return status;
}

static cupool_status show_reports(const struct request *request)
{
    if (request->a_trace)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "%s is a trace and %s is a JSON report; give either traces or reports",
                           request->a_trace, request->a_report);
    const char *flag = request->html       ? "--html"
                       : request->perfetto ? "--perfetto"
                       : request->from     ? "--from"
                       : request->to       ? "--to"
                                           : NULL;
    if (flag)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "%s needs a trace, and %s is a JSON report; record one with cupool run "
                           "--trace",
                           flag, request->a_report);
    spread_print(stdout, &request->spread);
    return CUPOOL_OK;
}

static cupool_status show(struct request *request)
{
    struct input_counts counts;
    cupool_status status = inputs_use_each(request->inputs, read_input, request, &counts);
    if (status != CUPOOL_OK)
        return status;
    status = request->a_report  ? show_reports(request)
             : request->a_trace ? show_traces(request)
                                : CUPOOL_OK;
    if (status != CUPOOL_OK || counts.skipped == 0)
        return status;
    /* Repeat the count at the end, since the report has pushed the warnings off the screen. */
    fflush(stdout);
    return cupool_fail(CUPOOL_ERROR_FILE, "%zu of the %zu files could not be used", counts.skipped,
                       counts.given);
}

static void *allocate_for_json(size_t size)
{
    return storage_check(malloc(size));
}

int run_report(char **arguments)
{
    /* Exit when memory runs out. Jansson would otherwise silently leave parts of the report out. */
    json_set_alloc_funcs(allocate_for_json, free);
    struct request request = {.inputs = arguments + 1, .analysis.top = DEFAULT_TOP};
    cupool_status status = parse(&request, arguments);
    if (status == CUPOOL_OK && request.help)
        fputs(help, stdout);
    else if (status == CUPOOL_OK)
        status = show(&request);
    progress_hide();
    if (status != CUPOOL_OK)
        message("%s", cupool_error_message());
    dictionary_clear(&request.files);
    analysis_clear(&request.analysis);
    return (int)status;
}
