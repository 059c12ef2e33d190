#include "command/analysis/debug_info.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stdlib.h>

enum { NESTING_LIMIT = 256 };

static void add_ranges(struct spans *spans, Dwarf_Die *die)
{
    Dwarf_Addr base;
    struct span span = {.die = *die};
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &span.low, &span.high)) > 0;)
        spans_add(spans, span);
}

/* Reads the address ranges from the compilation units, since clang writes no .debug_aranges. */
void debug_info_index(struct debug_info *info, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        add_ranges(&info->units, &die);
    spans_sort(&info->units);
}

/* A function's code can be described within a namespace, a class or another function. */
static void add_functions(struct spans *spans, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == NESTING_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(spans, &die);
        if (tag != DW_TAG_inlined_subroutine)
            add_functions(spans, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static struct span *function_at(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
    size_t known = dictionary_count(&info->functions);
    struct spans *spans =
        dictionary_at_pair(&info->functions, (uintptr_t)unit->addr, 0, sizeof *spans);
    if (dictionary_count(&info->functions) > known) {
        uint8_t type = 0;
        Dwarf_Die split;
        dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        add_functions(spans, type == DW_UT_skeleton && split.addr ? &split : unit, 0);
        spans_sort(spans);
    }
    return spans_find(spans, address);
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    for (int status = dwarf_child(scope, scope); status == 0;
         status = dwarf_siblingof(scope, scope))
        if (dwarf_tag(scope) != DW_TAG_subprogram && dwarf_haspc(scope, address) == 1)
            return true;
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *symbol_of(Dwarf_Die *function)
{
    const char *symbol = text_of(function, DW_AT_linkage_name);
    return symbol ? symbol : text_of(function, DW_AT_name);
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct source_line lines[INLINE_LIMIT])
{
    struct span *unit = spans_find(&info->units, address);
    if (!unit)
        return 0;
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    dwarf_lineno(row, &line);
    struct source_line next = {NULL, text_of(&unit->die, DW_AT_comp_dir),
                               dwarf_linesrc(row, NULL, NULL), (unsigned)line};

    Dwarf_Die chain[INLINE_LIMIT];
    size_t count = 0;
    struct span *function = function_at(info, &unit->die, address);
    if (!function) {
        lines[0] = next;
        return 1;
    }
    chain[count++] = function->die;
    for (Dwarf_Die scope = function->die; count < INLINE_LIMIT && enter_scope(&scope, address);)
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            chain[count++] = scope;

    /* An inlined scope records the line of its call, which is in the enclosing function. So each
     * frame's line comes from the next scope inward. */
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->die, &files, NULL);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *scope = &chain[count - 1 - i];
        next.symbol = symbol_of(scope);
        lines[i] = next;
        next.file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
        next.line = number_of(scope, DW_AT_call_line);
    }
    return count;
}

void debug_info_clear(struct debug_info *info)
{
    FOR_EACH_VALUE (struct spans, spans, &info->functions)
        free(spans->items);
    dictionary_clear(&info->functions);
    free(info->units.items);
}
