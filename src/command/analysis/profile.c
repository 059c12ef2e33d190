#include "command/analysis/profile.h"

#include "command/analysis/history.h"
#include "command/analysis/ledger.h"

#include <stdlib.h>

void profile_clear(struct profile *profile)
{
    for (size_t i = 0; i < profile->setting_count; i++)
        free(profile->settings[i]);
    for (size_t i = 0; i < profile->memory_count; i++)
        timeline_clear(&profile->memories[i]->timeline);
    for (size_t i = 0; i < profile->stack_count; i++)
        free(profile->stacks[i].calls);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        free(profile->marks[mark].events);
    FOR_EACH_VALUE (struct site_trend, site, &profile->site_trends)
        trend_clear(&site->trend);
    FOR_EACH_VALUE (struct tally, tally, &profile->tallies)
        stack_level_clear(&tally->level);
    history_destroy(profile->history);
    ledgers_clear(&profile->ledgers);
    dictionary_clear(&profile->site_trends);
    dictionary_clear(&profile->blind_spots);
    dictionary_clear(&profile->memory_index);
    dictionary_clear(&profile->contexts);
    dictionary_clear(&profile->tallies);
    dictionary_clear(&profile->findings);
    free(profile->settings);
    free(profile->memories);
    free(profile->stacks);
    free(profile->names);
    free(profile->pools);
    free(profile->file);
    free(profile->host);
    free(profile->command);
    free(profile->label);
}
