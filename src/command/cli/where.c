/* cupool where MODULE+0xOFFSET[,0xOFFSET...] ... */
#include "command/analysis/document.h"
#include "command/analysis/place.h"
#include "command/analysis/storage.h"
#include "command/analysis/terminal.h"
#include "command/cli/commands.h"
#include "command/cli/flags.h"
#include "command/reader/progress.h"
#include "os/message.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: cupool where MODULE+0xOFFSET[,0xOFFSET...]... [OPTION...]\n\n"
    "Finds the source lines of one call stack, and the program's own line among them. The frames\n"
    "go from the innermost out. An OFFSET is a return address less the load bias of its MODULE,\n"
    "which is the path of an executable or a library. CUPOOL_CHECK prints such a command.\n\n"
    "  --sysroot FOLDER  find the files under this root, such as a container's\n"
    "  -h, --help        print this\n";

static cupool_status add_calls(struct symbols *symbols, struct stack *stack, const char *word)
{
    /* Take the last plus, since a path such as libstdc++.so has some too. An address with no plus
     * is in no module. */
    const char *plus = strrchr(word, '+');
    struct module *module =
        plus ? symbols_module(symbols, (struct trace_text){word, (size_t)(plus - word)}, NULL)
             : NULL;
    for (const char *next = plus ? plus + 1 : word; plus != word && strncmp(next, "0x", 2) == 0;) {
        char *end;
        errno = 0;
        uint64_t offset = strtoull(next, &end, 16);
        if (errno || (*end && *end != ','))
            break;
        APPEND(stack->calls, stack->count, symbols_call(symbols, module, offset));
        if (!*end)
            return CUPOOL_OK;
        next = end + 1;
    }
    return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                       "\"%s\" is not a module with offsets (try ./app+0x1a2b,0x3c4d)", word);
}

static cupool_status show(struct symbols *symbols, struct stack *stack)
{
    json_t *place = place_of(symbols, stack);
    json_t *notes = document_notes(symbols);
    progress_hide();
    bool any_file = false;
    cupool_status status = CUPOOL_OK;
    FOR_EACH_VALUE (struct module, module, &symbols->modules) {
        any_file |= module->binary != NULL;
        if (module->lacks_an_offset)
            status = cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                                 "an offset is outside %s; give the build that ran", module->name);
    }

    if (any_file || json_array_size(notes) == 0) {
        terminal_place(stdout, place, true, 2);
        terminal_notes(stdout, notes);
    } else {
        status = cupool_fail(CUPOOL_ERROR_FILE, "%s", json_string_value(json_array_get(notes, 0)));
    }
    json_decref(place);
    json_decref(notes);
    return status;
}

static cupool_status locate(struct symbols *symbols, char **words)
{
    if (!*words)
        return FAIL_USAGE("where", "a MODULE+0xOFFSET is needed");
    struct stack stack = {0};
    cupool_status status =
        symbols->sysroot ? flags_check_folder("--sysroot", symbols->sysroot) : CUPOOL_OK;
    for (; status == CUPOOL_OK && *words; words++)
        status = add_calls(symbols, &stack, *words);
    if (status == CUPOOL_OK)
        status = show(symbols, &stack);
    free((void *)stack.calls);
    return status;
}

int run_where(char **arguments)
{
    struct symbols symbols = {0};
    char sysroot[PATH_MAX];
    bool wants_help;
    const struct known_flag flags[] = {{"--sysroot", .value = &symbols.sysroot, .path = sysroot},
                                       {0}};
    cupool_status status = flags_parse(arguments, flags, FLAGS_ANYWHERE, &wants_help);
    if (status == CUPOOL_OK && wants_help)
        fputs(help, stdout);
    else if (status == CUPOOL_OK)
        status = locate(&symbols, arguments + 1);
    if (status != CUPOOL_OK)
        message("%s", cupool_error_message());
    symbols_clear(&symbols);
    return (int)status;
}
