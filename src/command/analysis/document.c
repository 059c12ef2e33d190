#include "command/analysis/document.h"

#include "command/analysis/cautions.h"
#include "command/analysis/findings.h"
#include "command/analysis/growth_table.h"
#include "command/analysis/ledger_table.h"
#include "command/analysis/site_tables.h"
#include "command/analysis/storage.h"
#include "command/analysis/summary.h"
#include "command/analysis/text.h"
#include "os/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NOTABLE = 3 };

static int compare_profiles(const void *left, const void *right)
{
    const struct profile *a = left;
    const struct profile *b = right;
    return a->rank != b->rank ? a->rank - b->rank : (a->start > b->start) - (a->start < b->start);
}

/* Labels processes by their file names if any two labels are the same, as the ranks of two runs or
 * the pids of two containers can be. */
static void make_labels_distinct(struct analysis *analysis)
{
    struct dictionary labels = {0};
    for (size_t i = 0; i < analysis->profile_count; i++)
        dictionary_keep(&labels, storage_print("%s", analysis->profiles[i].label));
    bool distinct = dictionary_count(&labels) == analysis->profile_count;
    dictionary_clear(&labels);
    for (size_t i = 0; !distinct && i < analysis->profile_count; i++) {
        struct profile *profile = &analysis->profiles[i];
        free(profile->label);
        profile->label = storage_print("%s", profile->file);
    }
}

static json_t *warning_of(const struct profile *profile)
{
    static const char consequence[] =
        "Later calls are missing, so a block that is live at its end need not be a leak.";
    if (profile->state == TRACE_AT_LIMIT)
        return json_sprintf("%s stopped at CUPOOL_TRACE_LIMIT. %s", profile->file, consequence);
    if (profile->state == TRACE_CUT)
        return json_sprintf("%s is cut short at byte %" PRIu64 ". %s", profile->file,
                            profile->last_offset, consequence);
    return NULL;
}

static uint64_t peak_of(const struct profile *profile)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < profile->memory_count; i++)
        peak = larger(peak, profile->memories[i]->peak_bytes);
    return peak;
}

static uint64_t growth_of(const struct profile *profile)
{
    return profile->most_growth;
}

static bool is_among_the_first(const struct analysis *analysis, const struct profile *profile,
                               uint64_t (*figure)(const struct profile *))
{
    size_t ahead = 0;
    for (size_t i = 0; i < analysis->profile_count && ahead < MOST_NOTABLE; i++) {
        const struct profile *other = &analysis->profiles[i];
        ahead +=
            other < profile ? figure(other) >= figure(profile) : figure(other) > figure(profile);
    }
    return ahead < MOST_NOTABLE;
}

static bool is_notable(const struct analysis *analysis, const struct profile *profile)
{
    return is_among_the_first(analysis, profile, peak_of) ||
           (growth_of(profile) > 0 && is_among_the_first(analysis, profile, growth_of)) ||
           dictionary_count(&profile->findings) > 0 || profile->shortage.count > 0;
}

static json_t *leading_tables_of(struct analysis *analysis, struct profile *profile)
{
    json_t *tables =
        json_pack("[o* o* o*]", site_tables_in_interval(analysis, profile),
                  site_tables_at_shortage(analysis, profile), growth_table_of(analysis, profile));
    FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
        json_array_append_new(tables, ledger_table_of(ledger));
    return tables;
}

static json_t *process_of(struct analysis *analysis, struct profile *profile)
{
    json_t *settings = json_array();
    for (size_t i = 0; i < profile->setting_count; i++)
        json_array_append_new(settings, json_string(profile->settings[i]));
    char rank[32] = "";
    if (profile->rank >= 0)
        snprintf(rank, sizeof rank, ", rank %d", profile->rank);
    json_t *about =
        json_sprintf("pid %" PRIu64 "%s on %s; %s; %s in %s", profile->pid, rank, profile->host,
                     text_date(profile->start).text, text_plural(profile->events, "event").text,
                     text_time(profile->duration).text);
    return json_pack("{ss ss so so so* so so so so sb}", "label", profile->label, "command",
                     profile->command, "about", about, "settings", settings, "warning",
                     warning_of(profile), "cautions", cautions_of(profile), "findings",
                     findings_of(analysis, profile), "leading",
                     leading_tables_of(analysis, profile), "tables",
                     site_tables_of(analysis, profile), "notable", is_notable(analysis, profile));
}

/* Gives the earliest and the latest start, so that a trace left over from an earlier run stands
 * out. */
static json_t *about_all(const struct analysis *analysis)
{
    uint64_t first = analysis_start(analysis);
    uint64_t last = 0;
    for (size_t i = 0; i < analysis->profile_count; i++)
        last = larger(last, analysis->profiles[i].start);
    return json_sprintf(first / SECOND == last / SECOND ? "%zu processes, started %s"
                                                        : "%zu processes, started from %s to %s",
                        analysis->profile_count, text_date(first).text, text_date(last).text);
}

/* Over the processes that had CUPOOL_CHECK on. */
struct coverage {
    size_t processes, unfinished;
    uint64_t blocks, unchecked;
};

static void add_coverage(struct coverage *coverage, const struct profile *profile)
{
    uint64_t blocks = 0;
    uint64_t external = 0;
    for (size_t i = 0; i < profile->memory_count; i++) {
        const struct memory *memory = profile->memories[i];
        blocks += memory->inner_pool ? 0 : memory->allocated.count;
        external += kind_is_external(memory->kind) ? memory->allocated.count : 0;
    }
    coverage->processes++;
    coverage->unfinished += profile->state != TRACE_COMPLETE;
    coverage->blocks += blocks;
    /* Not every trace has the count, but blocks that the driver serves are never checked. */
    coverage->unchecked += smaller(larger(profile->unchecked_blocks, external), blocks);
}

/* Says that checking found nothing, or a clean run would read like one that was never checked. */
static json_t *verdict_of(const struct analysis *analysis)
{
    struct coverage all = {0};
    for (size_t i = 0; i < analysis->profile_count; i++) {
        if (dictionary_count(&analysis->profiles[i].findings) > 0)
            return NULL;
        if (analysis->profiles[i].checked)
            add_coverage(&all, &analysis->profiles[i]);
    }
    if (all.processes == 0)
        return NULL;
    char start[64] = "CUPOOL_CHECK was on";
    if (all.processes < analysis->profile_count)
        snprintf(start, sizeof start, "CUPOOL_CHECK was on in %zu of them", all.processes);
    if (all.unchecked == all.blocks)
        return json_sprintf("%s, but no block was checked.", start);
    if (all.unfinished > 0)
        return json_sprintf("%s, but a trace stops short, so blocks may be unchecked and findings "
                            "missing. There is none before that.",
                            start);
    if (all.unchecked > 0)
        return json_sprintf("%s, but %s of %s went unchecked. The others had no findings.", start,
                            text_count(all.unchecked).text, text_plural(all.blocks, "block").text);
    return json_sprintf("%s: no findings.", start);
}

json_t *document_notes(const struct symbols *symbols)
{
    json_t *notes = json_array();
    FOR_EACH_VALUE (struct module, module, &symbols->modules) {
        if (module->problem)
            json_array_append_new(notes, json_string(module->problem));
        if (module->debug_problem)
            json_array_append_new(notes, json_string(module->debug_problem));
        if (module->advice && !module->problem && !module->debug_problem)
            json_array_append_new(notes, json_string(module->advice));
    }
    return notes;
}

json_t *document_create(struct analysis *analysis)
{
    qsort(analysis->profiles, analysis->profile_count, sizeof *analysis->profiles,
          compare_profiles);
    make_labels_distinct(analysis);
    for (size_t i = 0; i < analysis->profile_count; i++)
        analysis->profiles[i].most_growth = growth_table_most(&analysis->profiles[i]);
    json_t *processes = json_array();
    for (size_t i = 0; i < analysis->profile_count; i++)
        json_array_append_new(processes, process_of(analysis, &analysis->profiles[i]));
    return storage_check(json_pack("{so so* so so so}", "about", about_all(analysis), "verdict",
                                   verdict_of(analysis), "processes", processes, "summary",
                                   summary_of(analysis), "notes",
                                   document_notes(&analysis->symbols)));
}
