/* cupool pack TRACE... */
#include "command/analysis/packing.h"
#include "command/analysis/text.h"
#include "command/cli/commands.h"
#include "command/cli/flags.h"
#include "command/cli/inputs.h"
#include "command/cli/outputs.h"
#include "command/cli/replacement.h"
#include "os/claim.h"
#include "os/message.h"
#include "os/same_file.h"
#include "os/units.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: cupool pack TRACE... [OPTION...]\n\n"
    "Stores the functions, source files and lines of every call stack in the trace itself, so "
    "that\n"
    "`cupool report` reads it the same on a machine without the job's files. Run it where those\n"
    "files are, once the job has ended. Running it again adds what was missing, and loses "
    "nothing.\n\n"
    "  --output FILE     leave the one TRACE as it is, and write the result to a new file\n"
    "  --sysroot FOLDER  find the program's files under this root, such as a container's\n"
    "  -h, --help        print this\n";

struct request {
    char **inputs;
    const char *output; /* NULL to replace each trace */
    char paths[2][PATH_MAX];
    bool help;
    struct symbols symbols;
};

/* A trace that is open and locked. */
struct input {
    const char *path;
    FILE *file;
    struct stat status;
};

/* Another trace is never replaced, not even a packed one: it may be the only copy of its names. */
static cupool_status check_output(struct request *request)
{
    if (request->inputs[1])
        return FAIL_USAGE("pack", "--output takes a single TRACE");
    struct stat input;
    struct stat output;
    bool exists = stat(request->output, &output) == 0;
    if (exists && !S_ISREG(output.st_mode))
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "--output %s is not a regular file; give another name", request->output);
    if (exists && stat(*request->inputs, &input) == 0 && file_is_same(&input, &output))
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "--output %s is the trace itself; leave it out to pack that in place",
                           request->output);
    return outputs_check("--output", request->output, NULL);
}

static cupool_status parse(struct request *request, char **arguments)
{
    const char **sysroot = &request->symbols.sysroot;
    const struct known_flag flags[] = {
        {"--output", .value = &request->output, .path = request->paths[0]},
        {"--sysroot", .value = sysroot, .path = request->paths[1]},
        {0},
    };
    cupool_status status = flags_parse(arguments, flags, FLAGS_ANYWHERE, &request->help);
    if (status != CUPOOL_OK || request->help)
        return status;
    if (!*request->inputs)
        return FAIL_USAGE("pack", "a TRACE is needed");
    if (*sysroot)
        status = flags_check_folder("--sysroot", *sysroot);
    return status == CUPOOL_OK && request->output ? check_output(request) : status;
}

static cupool_status refuse_in_use(const struct input *input)
{
    return cupool_fail(CUPOOL_ERROR_FILE,
                       "%s is in use by another process; pack it once its job has ended",
                       input->path);
}

static cupool_status open_input(struct input *input)
{
    const char *path = input->path;
    if (stat(path, &input->status) == 0 && !S_ISREG(input->status.st_mode))
        return cupool_fail(CUPOOL_ERROR_FILE, "can't pack %s: it is not a regular file", path);
    /* Nothing is written to it, but NFS locks only a file that is open for writing. */
    input->file = fopen(path, "r+e");
    if (!input->file)
        input->file = fopen(path, "re");
    if (!input->file)
        return cupool_fail(CUPOOL_ERROR_FILE, "can't read %s: %s", path, strerror(errno));
    if (claim_file(fileno(input->file), path, UINT64_MAX, &input->status) == CLAIM_IN_USE)
        return refuse_in_use(input);
    return CUPOOL_OK;
}

/* Where locks don't work, or don't reach the job's host, only this shows that it still runs. */
static bool is_unchanged(const struct input *input)
{
    struct stat now;
    return stat(input->path, &now) == 0 && file_is_same(&now, &input->status) &&
           now.st_size == input->status.st_size &&
           nanoseconds_of(now.st_mtim) == nanoseconds_of(input->status.st_mtim);
}

/* Returns 0 or an errno value. */
static int copy(FILE *file, uint64_t size, int descriptor)
{
    static char buffer[1 << 18];
    int error = 0;
    for (size_t count; size > 0 && error == 0; size -= count) {
        count = fread(buffer, 1, smaller(size, sizeof buffer), file);
        error = count > 0 ? write_all(descriptor, buffer, count) : EIO;
    }
    return error;
}

/* Of a record that the reader has accepted. Returns 0 if the file can't be read. */
static uint64_t end_of_record(FILE *file, uint64_t offset)
{
    if (fseeko(file, (off_t)offset, SEEK_SET) != 0)
        return 0;
    uint64_t length = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        int byte = getc(file);
        if (byte == EOF)
            break;
        offset++;
        length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return offset + length;
    }
    return 0;
}

/* Returns 0 or an errno value. */
static int splice_records(const struct input *input, const struct packing *packing, int descriptor)
{
    uint64_t front = end_of_record(input->file, packing->last_in_front);
    if (front == 0 || fseeko(input->file, 0, SEEK_SET) != 0)
        return EIO;
    int error = copy(input->file, front, descriptor);
    if (error == 0)
        error = write_all(descriptor, packing->records, packing->size);
    return error ? error : copy(input->file, (uint64_t)input->status.st_size - front, descriptor);
}

static cupool_status write_packed(const struct input *input, const struct packing *packing,
                                  const char *path)
{
    struct replacement replacement;
    int error = replacement_begin(&replacement, path);
    if (error == 0) {
        error = splice_records(input, packing, replacement.descriptor);
        if (!is_unchanged(input)) {
            replacement_abandon(&replacement);
            return refuse_in_use(input);
        }
        if (error == 0)
            error = replacement_finish(&replacement, &input->status);
        else
            replacement_abandon(&replacement);
    }
    return error ? cupool_fail(CUPOOL_ERROR_FILE, "can't write %s: %s; the trace is as it was",
                               path, strerror(error))
                 : CUPOOL_OK;
}

static void print_outcome(const struct packing *packing, const char *path)
{
    size_t stored = packing->added + packing->kept;
    char *name = text_printable(path, strlen(path));
    printf("%s has the names of %s of its %s", name, text_count(stored).text,
           text_plural(stored + packing->left_out, "file").text);
    if (packing->kept > 0)
        printf(" (%s added)", text_count(packing->added).text);
    puts(".");
    /* Keeps it in order with the next trace's warnings. */
    fflush(stdout);
    free(name);
}

static cupool_status pack(void *context, const char *path)
{
    struct request *request = context;
    const char *output = request->output ? request->output : path;
    struct input input = {.path = path};
    struct packing packing = {0};
    cupool_status status = open_input(&input);
    if (status == CUPOOL_OK)
        status = packing_prepare(&packing, input.file, path, &request->symbols);
    if (status == CUPOOL_OK && (request->output || packing.size > 0))
        status = write_packed(&input, &packing, output);
    if (status == CUPOOL_OK)
        print_outcome(&packing, output);
    if (input.file)
        fclose(input.file);
    free(packing.records);
    return status;
}

static cupool_status pack_all(struct request *request)
{
    struct input_counts counts;
    cupool_status status = inputs_use_each(request->inputs, pack, request, &counts);
    if (counts.skipped == 0)
        return status;
    return cupool_fail(CUPOOL_ERROR_FILE, "%zu of the %zu files could not be packed",
                       counts.skipped, counts.given);
}

int run_pack(char **arguments)
{
    struct request request = {.inputs = arguments + 1};
    cupool_status status = parse(&request, arguments);
    if (status == CUPOOL_OK && request.help)
        fputs(help, stdout);
    else if (status == CUPOOL_OK)
        status = pack_all(&request);
    if (status != CUPOOL_OK)
        message("%s", cupool_error_message());
    symbols_clear(&request.symbols);
    return (int)status;
}
