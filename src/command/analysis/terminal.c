#include "command/analysis/terminal.h"

#include "os/table.h"

/* With more than this many processes, only the notable ones have their tables printed. */
enum { FEW_PROCESSES = 8 };

#define FOR_EACH_ITEM(item, array)                                                       \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++) \
        for (const json_t *(item) = json_array_get(array, item##_index); (item); (item) = NULL)

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_frame(FILE *out, const json_t *frame)
{
    const char *function = text_at(frame, "function");
    if (function)
        fprintf(out, "%s at ", function);
    fputs(text_at(frame, "location"), out);
}

void terminal_place(FILE *out, const json_t *place, bool stacks, int indent)
{
    print_frame(out, place);
    if (text_at(place, "via"))
        fprintf(out, ", via %s", text_at(place, "via"));
    fputc('\n', out);
    if (!stacks)
        return;
    FOR_EACH_ITEM (frame, json_object_get(place, "stack")) {
        fprintf(out, "%*s%c ", indent, "", json_is_true(json_object_get(frame, "own")) ? '>' : ' ');
        print_frame(out, frame);
        fputc('\n', out);
    }
}

static void fit_cells(struct table *layout, const json_t *cells)
{
    FOR_EACH_ITEM (cell, cells)
        table_fit(layout, cell_index, json_string_value(cell));
}

static void print_cells(FILE *out, const struct table *layout, const json_t *cells)
{
    FOR_EACH_ITEM (cell, cells)
        table_print_cell(out, layout, cell_index, json_string_value(cell));
}

static void print_table(FILE *out, const char *label, const json_t *table, bool stacks)
{
    const json_t *columns = json_object_get(table, "columns");
    const json_t *rows = json_object_get(table, "rows");
    size_t names = (size_t)json_integer_value(json_object_get(table, "names"));
    struct table layout = {.indent = 2, .gap = 2, .left_columns = names};
    fit_cells(&layout, columns);
    FOR_EACH_ITEM (row, rows)
        fit_cells(&layout, json_object_get(row, "cells"));

    fprintf(out, "\n%s%s%s\n", label ? label : "", label ? ": " : "", text_at(table, "title"));
    FOR_EACH_ITEM (row, rows) {
        bool has_site = text_at(row, "location");
        if (row_index == 0) {
            print_cells(out, &layout, columns);
            fputs(has_site ? "  site\n" : "\n", out);
        }
        print_cells(out, &layout, json_object_get(row, "cells"));
        fputs(has_site ? "  " : "\n", out);
        if (has_site)
            terminal_place(out, row, stacks, 6);
    }
    if (text_at(table, "foot"))
        fprintf(out, "  %s\n", text_at(table, "foot"));
}

void terminal_table(FILE *out, const json_t *table, bool stacks)
{
    print_table(out, NULL, table, stacks);
}

/* Ranks mostly have the same ones, and each is printed once. */
static void print_cautions(FILE *out, const json_t *processes)
{
    json_t *printed = json_object();
    FOR_EACH_ITEM (process, processes)
        FOR_EACH_ITEM (caution, json_object_get(process, "cautions")) {
            const char *text = json_string_value(caution);
            if (json_object_get(printed, text))
                continue;
            json_object_set_new(printed, text, json_true());
            if (json_array_size(processes) > 1)
                fprintf(out, "%s, for one: ", text_at(process, "label"));
            fprintf(out, "%s\n", text);
        }
    json_decref(printed);
}

static bool is_shown(const json_t *processes, const json_t *process)
{
    return json_array_size(processes) <= FEW_PROCESSES ||
           json_is_true(json_object_get(process, "notable"));
}

static void print_heading(FILE *out, const json_t *process)
{
    fprintf(out, "%s (%s)\n", text_at(process, "command"), text_at(process, "about"));
}

static void print_findings(FILE *out, const json_t *process, bool labelled, bool stacks)
{
    FOR_EACH_ITEM (finding, json_object_get(process, "findings")) {
        fprintf(out, "\n%s%s%s\n", labelled ? text_at(process, "label") : "", labelled ? ": " : "",
                text_at(finding, "title"));
        FOR_EACH_ITEM (place, json_object_get(finding, "places")) {
            fprintf(out, "  %-11s", text_at(place, "label"));
            terminal_place(out, place, stacks, 6);
        }
    }
}

void terminal_notes(FILE *out, const json_t *notes)
{
    FOR_EACH_ITEM (note, notes)
        fprintf(out, "%s%s\n", note_index == 0 ? "\n" : "", json_string_value(note));
}

void terminal_document(FILE *out, const json_t *document, bool stacks)
{
    const json_t *processes = json_object_get(document, "processes");
    bool several = json_array_size(processes) > 1;
    if (several)
        fprintf(out, "%s\n", text_at(document, "about"));
    else
        print_heading(out, json_array_get(processes, 0));
    FOR_EACH_ITEM (process, processes)
        if (text_at(process, "warning"))
            fprintf(out, "%s\n", text_at(process, "warning"));
    print_cautions(out, processes);
    if (text_at(document, "verdict"))
        fprintf(out, "%s\n", text_at(document, "verdict"));
    FOR_EACH_ITEM (process, processes)
        print_findings(out, process, several, stacks);
    FOR_EACH_ITEM (process, processes)
        FOR_EACH_ITEM (table, json_object_get(process, "leading"))
            if (is_shown(processes, process))
                print_table(out, several ? text_at(process, "label") : NULL, table, stacks);
    terminal_table(out, json_object_get(document, "summary"), false);

    size_t left_out = 0;
    FOR_EACH_ITEM (process, processes) {
        if (!is_shown(processes, process)) {
            left_out++;
            continue;
        }
        if (several) {
            fprintf(out, "\n==== %s: ", text_at(process, "label"));
            print_heading(out, process);
        }
        FOR_EACH_ITEM (table, json_object_get(process, "tables"))
            terminal_table(out, table, stacks);
    }
    if (left_out > 0)
        fprintf(out,
                "\nThose have the highest peaks or growth, findings or failures. For the tables of "
                "the other %zu, "
                "give one's trace alone, or use --html.\n",
                left_out);
    terminal_notes(out, json_object_get(document, "notes"));
}
