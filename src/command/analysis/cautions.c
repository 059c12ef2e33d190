#include "command/analysis/cautions.h"

#include "command/analysis/ledger.h"
#include "command/analysis/text.h"

#include <string.h>

static const char *switch_of(const char *pool)
{
    static const struct {
        const char *pool, *advice;
    } switches[] = {
        {"JAX", " To see each array, set XLA_PYTHON_CLIENT_ALLOCATOR=platform."},
        {"CuPy", " To see each array, call cupy.cuda.set_allocator(None)."},
    };
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
        if (strcmp(pool, switches[i].pool) == 0)
            return switches[i].advice;
    return "";
}

static json_t *sentence_of(const struct blind_spot_note *note)
{
    static const char unchecked[] = "so memory that the trace lacks goes unnoticed.";
    switch (note->spot) {
    case BLIND_NO_NVML:
        return json_sprintf("NVML could not be loaded, %s", unchecked);
    case BLIND_NOT_LISTED:
        return json_sprintf("NVML did not list this process, as in some containers, %s", unchecked);
    case BLIND_PYTHON:
        return json_sprintf("The frames of this Python (%s) can't be read, so stacks are native.",
                            note->detail);
    case BLIND_POOL:
        return json_sprintf("%s has a pool that cupool can't see into, so its sites are only the "
                            "calls that grew the pool.%s",
                            note->detail, switch_of(note->detail));
    default:
        return json_string("The trace lacks something that a newer cupool can name.");
    }
}

json_t *cautions_of(const struct profile *profile)
{
    json_t *list = json_array();
    FOR_EACH_VALUE (struct blind_spot_note, note, &profile->blind_spots)
        json_array_append_new(list, sentence_of(note));
    FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
        if (ledger_has_a_gap(ledger))
            json_array_append_new(
                list, json_sprintf("%s of the %s that NVML charged on device %d is unexplained.",
                                   bytes_text(ledger->unexplained).text,
                                   bytes_text(ledger->highest).text, ledger->device));
    if (profile->is_condensed)
        json_array_append_new(
            list, json_sprintf("From %s on, the trace is condensed to fit CUPOOL_TRACE_LIMIT. It "
                               "has what was live only at intervals, so times and marks are "
                               "coarse, and a peak's holders may be missing.",
                               text_time(profile->condensed_from).text));
    return list;
}

bool cautions_saw_everything(const struct profile *profile)
{
    bool saw = dictionary_count(&profile->ledgers) > 0;
    FOR_EACH_VALUE (struct ledger, ledger, &profile->ledgers)
        saw &= !ledger_has_a_gap(ledger);
    FOR_EACH_VALUE (struct blind_spot_note, note, &profile->blind_spots)
        saw &= note->spot == BLIND_PYTHON;
    return saw;
}
