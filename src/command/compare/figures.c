#include "command/compare/figures.h"

#include "command/analysis/json_report.h"
#include "command/analysis/storage.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_pool(struct figures *sums, const struct stats *pool)
{
    /* The process that has exported that memory counts it. */
    if (pool->kind == KIND_IMPORTED)
        return;
    bool is_poolable = !kind_is_external(pool->kind) || kind_is_async(pool->kind);
    sums->allocations += pool->allocations;
    sums->poolable += is_poolable ? pool->allocations : 0;
    sums->failures += pool->failures;
    sums->hits += pool->hits;
    sums->cumulative_bytes += pool->cumulative_bytes;
    sums->has_created_pools |= pool->peak_created_reserved_bytes > 0;
    bool on_host = kind_location(pool->kind) == LOCATION_HOST;
    sums->peak_live[on_host] += pool->peak_bytes;
    sums->peak_reserved[on_host] +=
        is_poolable ? pool->peak_reserved_bytes + pool->peak_created_reserved_bytes
                    : pool->peak_bytes;
    sums->kinds[pool->kind].allocations += pool->allocations;
    sums->kinds[pool->kind].hits += pool->hits;
    sums->kinds[pool->kind].driver_time += pool->driver_time;
}

static void add_report(struct figures *sums, const char *path)
{
    FILE *file = fopen(path, "re");
    struct json_report report = {0};
    bool was_read = file && json_report_read(&report, file, path) == CUPOOL_OK;
    sums->reports += was_read;
    sums->unread += !was_read;
    sums->unfinished += was_read && report.running;
    sums->call_time += report.call_time;
    for (size_t i = 0; i < report.pool_count; i++)
        add_pool(sums, &report.pools[i]);
    free(report.pools);
    if (file)
        fclose(file);
}

struct figures figures_collect(const char *folder)
{
    struct figures sums = {0};
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');
        char *path = storage_print("%s/%s", folder, entry->d_name);
        if (dot && strcmp(dot, ".json") == 0)
            add_report(&sums, path);
        if (!dot || strcmp(dot, ".txt") != 0)
            unlink(path);
        free(path);
    }
    if (listing)
        closedir(listing);
    return sums;
}
