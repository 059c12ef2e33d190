/* cupool report FILE... */
#include "analysis/html.h"
#include "analysis/perfetto.h"
#include "analysis/progress.h"
#include "analysis/spread.h"
#include "analysis/storage.h"
#include "analysis/terminal.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/outputs.h"
#include "os/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { DEFAULT_TOP = 10 };

static const char help[] =
    "Usage: cupool report TRACE... [OPTION...]\n"
    "       cupool report REPORT.json...\n\n"
    "Shows which lines of a program held memory at the peak, leaked it and churned it, and what\n"
    "CUPOOL_CHECK found. `cupool run --trace app.trace ./app` records a trace. For JSON reports,\n"
    "it shows each figure's minimum, mean and maximum.\n\n"
    "  --top N           show up to N sites in a table (default: 10)\n"
    "  --stacks          show each whole call stack\n"
    "  --html FILE       also write a page with charts and a flame graph\n"
    "  --perfetto FILE   also write Chrome trace JSON, for Perfetto\n"
    "  --sysroot FOLDER  find the program's files under this root, such as a container's\n"
    "  -h, --help        print this\n";

struct request {
    char **inputs;
    const char *top, *html, *perfetto;
    bool help;
    struct analysis analysis;
    struct spread spread;
};

static cupool_status parse_top(const char *text, size_t *top)
{
    char *end;
    *top = strtoul(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && *top > 0)
        return CUPOOL_OK;
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "--top \"%s\" is not a number from 1 up",
                       text);
}

static cupool_status parse(struct request *request, char **arguments)
{
    const char **sysroot = &request->analysis.symbols.sysroot;
    const struct known_flag flags[] = {
        {"--top", .value = &request->top},   {"--stacks", .present = &request->analysis.by_stack},
        {"--html", .value = &request->html}, {"--perfetto", .value = &request->perfetto},
        {"--sysroot", .value = sysroot},     {"--help", .present = &request->help},
        {"-h", .present = &request->help},   {0},
    };
    cupool_status status = flags_parse(arguments, flags);
    if (status != CUPOOL_OK || request->help)
        return status;
    if (!*request->inputs)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "a TRACE is needed; try cupool report --help");
    if (request->top)
        status = parse_top(request->top, &request->analysis.top);
    if (status == CUPOOL_OK && *sysroot)
        status = flags_check_folder("--sysroot", *sysroot);
    if (status == CUPOOL_OK && request->html)
        status = outputs_check(request->html, request->inputs);
    if (status == CUPOOL_OK && request->perfetto)
        status = outputs_check(request->perfetto, request->inputs);
    return status;
}

static cupool_status read_input(struct request *request, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", path, strerror(errno));
    /* One byte is all that can be put back into a pipe. */
    int first = getc(file);
    if (first != EOF)
        ungetc(first, file);
    bool is_json = first == '{';
    struct analysis *analysis = &request->analysis;
    cupool_status status;
    if (is_json) {
        status = spread_add(&request->spread, file, path);
    } else {
        APPEND(analysis->profiles, analysis->profile_count, (struct profile){0});
        status = profile_read(&analysis->profiles[analysis->profile_count - 1], file, path,
                              &analysis->symbols);
    }
    fclose(file);
    if (status != CUPOOL_OK || request->spread.reports == 0 || analysis->profile_count == 0)
        return status;
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                       "%s is a trace and %s is a JSON report; give either traces or reports",
                       is_json ? request->inputs[0] : path, is_json ? path : request->inputs[0]);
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
    if (status == CUPOOL_OK && request->html && request->perfetto &&
        outputs_are_same(request->html, request->perfetto))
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

static cupool_status show(struct request *request)
{
    for (char **path = request->inputs; *path; path++) {
        cupool_status status = read_input(request, *path);
        if (status != CUPOOL_OK)
            return status;
    }
    if (request->spread.reports == 0)
        return show_traces(request);
    if (request->html || request->perfetto)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "%s needs a trace, and %s is a JSON report; record one with cupool run "
                           "--trace",
                           request->html ? "--html" : "--perfetto", request->inputs[0]);
    spread_print(stdout, &request->spread);
    return CUPOOL_OK;
}

static void *allocate_for_json(size_t size)
{
    return storage_check(malloc(size));
}

int run_report(int count, char **arguments)
{
    (void)count;
    /* Otherwise, running out would silently leave parts of the report out. */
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
    analysis_clear(&request.analysis);
    return (int)status;
}
