/* cupool kernels FILE [NAME] */
#include "command/cli/commands.h"
#include "command/cli/flags.h"
#include "command/cli/kernel_output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: cupool kernels FILE [NAME] [OPTION...]\n\n"
    "Shows what the kernels of a .cubin, .ptx, .fatbin or .cu file need on the first GPU.\n"
    "NAME picks one kernel, by its plain or mangled name.\n\n"
    "  --json           print JSON\n"
    "  -h, --help       print this\n\n"
    "For a .cu file:\n"
    "  -I FOLDER        look for headers there\n"
    "  -D NAME[=VALUE]  define a macro\n"
    "  --option OPTION  pass any option to NVRTC, as in --option --use_fast_math\n"
    "  --cache FOLDER   keep compiled code there (default: ~/.cache/cupool/kernels)\n"
    "  --no-cache       always compile, and keep nothing\n"
    "  --nvrtc FILE     use this libnvrtc\n";

struct request {
    const char *file, *name;
    bool json, help;
    cupool_compiler *compiler;
};

enum { INCLUDE, DEFINE, OPTION, CACHE, NO_CACHE, NVRTC, JSON, HELP, FLAG_COUNT };

static cupool_status add_operand(struct request *request, const char *word)
{
    if (request->name)
        return FAIL_USAGE("kernels", "there is one argument too many: %s", word);
    *(request->file ? &request->name : &request->file) = word;
    return CUPOOL_OK;
}

static cupool_status add_flag(cupool_compiler *compiler, const char *flag, const char *value)
{
    /* With no value, the flag would take NVRTC's next option for one. */
    if (value[strspn(value, " \t\r\n")] == '\0')
        return FAIL_USAGE("kernels", "a value must follow %s", flag);
    cupool_status status = cupool_compiler_add_option(compiler, flag);
    return status ? status : cupool_compiler_add_option(compiler, value);
}

static cupool_status configure(cupool_compiler *compiler, ptrdiff_t flag, const char *value)
{
    switch (flag) {
    case INCLUDE:
    case DEFINE:
        return add_flag(compiler, flag == INCLUDE ? "-I" : "-D", value);
    case OPTION:
        return cupool_compiler_add_option(compiler, value);
    case CACHE:
    case NO_CACHE:
        return cupool_compiler_set_cache(compiler, flag == CACHE ? value : NULL);
    case NVRTC:
        return cupool_compiler_set_nvrtc(compiler, value);
    default:
        return CUPOOL_OK;
    }
}

static cupool_status parse(struct request *request, char **arguments)
{
    const char *value = "";
    const struct known_flag flags[FLAG_COUNT + 1] = {
        [INCLUDE] = {"-I", .value = &value},
        [DEFINE] = {"-D", .value = &value},
        [OPTION] = {"--option", .value = &value},
        [CACHE] = {"--cache", .value = &value},
        [NO_CACHE] = {.name = "--no-cache"},
        [NVRTC] = {"--nvrtc", .value = &value},
        [JSON] = {"--json", .present = &request->json},
        [HELP] = {"--help", .present = &request->help}, /* listed for its abbreviations */
    };
    struct flag_parser parser = {arguments[0], arguments + 1, flags, .syntax = FLAGS_GETOPT};
    cupool_status status = cupool_compiler_create(&request->compiler);
    while (status == CUPOOL_OK && *parser.words) {
        struct argument argument;
        status = flags_next(&parser, &argument);
        if (argument.operand)
            status = add_operand(request, argument.operand);
        else if (argument.flag && status == CUPOOL_OK)
            status = configure(request->compiler, argument.flag - flags, value);
    }
    request->help |= parser.help;
    if (status == CUPOOL_OK && !request->file && !request->help)
        return FAIL_USAGE("kernels", "a FILE is needed");
    return status;
}

static cupool_status show(const struct request *request, const cupool_module *module)
{
    const cupool_module_info *info = cupool_module_describe(module);
    fputs(info->log, stderr);
    const cupool_kernel *named = NULL;
    cupool_status status =
        request->name ? cupool_module_find(module, request->name, &named) : CUPOOL_OK;
    if (status != CUPOOL_OK)
        return status;

    struct listing listing = {request->file, info, NULL, named ? 1 : info->kernel_count};
    listing.kernels = calloc(listing.count + 1, sizeof *listing.kernels);
    if (!listing.kernels)
        return cupool_fail(CUPOOL_ERROR_OUT_OF_MEMORY, "out of host memory");
    for (size_t i = 0; i < listing.count && status == CUPOOL_OK; i++) {
        const cupool_kernel *kernel = named ? named : cupool_module_kernel(module, i);
        listing.kernels[i].info = cupool_kernel_describe(kernel);
        status = cupool_kernel_occupancy(kernel, 0, 0, &listing.kernels[i].best);
    }
    if (status == CUPOOL_OK)
        (request->json ? print_kernels_as_json : print_kernels_as_text)(&listing);
    free(listing.kernels);
    return status;
}

int run_kernels(char **arguments)
{
    struct request request = {0};
    cupool_module *module = NULL;
    cupool_status status = parse(&request, arguments);
    if (status == CUPOOL_OK && request.help)
        fputs(help, stdout);
    else if (status == CUPOOL_OK)
        status = cupool_module_load_file(request.file, request.compiler, &module);
    if (module)
        status = show(&request, module);

    if (status != CUPOOL_OK) {
        const char *message = cupool_error_message();
        bool ends_line = *message && message[strlen(message) - 1] == '\n';
        fprintf(stderr, "cupool: %s%s", message, ends_line ? "" : "\n");
    }
    cupool_module_destroy(module);
    cupool_compiler_destroy(request.compiler);
    return (int)status;
}
