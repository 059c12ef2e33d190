#include "api/ledger.h"

#include <stdlib.h>
#include <utlist.h>

struct ledger_record {
    struct ledger_record *prev, *next;
    struct entry entry;
};

static struct ledger_record *find(const struct ledger *ledger, uintptr_t address)
{
    struct ledger_record **slot = address_map_find(&ledger->by_address, address);
    return slot ? *slot : NULL;
}

static bool insert(struct ledger *ledger, struct entry entry)
{
    struct ledger_record *record = find(ledger, entry.address) ? NULL : malloc(sizeof *record);
    struct ledger_record **slot =
        record ? address_map_add(&ledger->by_address, entry.address, sizeof(void *)) : NULL;
    if (!slot) {
        free(record);
        return false;
    }
    *slot = record;
    record->entry = entry;
    DL_APPEND(ledger->records, record);
    return true;
}

static void drop(struct ledger *ledger, struct ledger_record *record)
{
    address_map_remove(&ledger->by_address, record->entry.address);
    DL_DELETE(ledger->records, record);
    free(record);
    if (!ledger->records)
        address_map_clear(&ledger->by_address);
}

bool ledger_add(struct ledger *ledger, struct entry entry)
{
    pthread_mutex_lock(&ledger->lock);
    bool added = insert(ledger, entry);
    if (added)
        stats_count_allocation(&ledger->stats, entry.size);
    pthread_mutex_unlock(&ledger->lock);
    return added;
}

void ledger_count_failure(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    ledger->stats.failures++;
    pthread_mutex_unlock(&ledger->lock);
}

struct entry ledger_take(struct ledger *ledger, uintptr_t address, const size_t *size)
{
    pthread_mutex_lock(&ledger->lock);
    struct ledger_record *record = find(ledger, address);
    struct entry entry = record ? record->entry : (struct entry){0};
    if (record && (!size || *size == entry.size)) {
        drop(ledger, record);
        stats_count_free(&ledger->stats, entry.size);
    }
    pthread_mutex_unlock(&ledger->lock);
    return entry;
}

void ledger_put_back(struct ledger *ledger, struct entry entry)
{
    pthread_mutex_lock(&ledger->lock);
    if (insert(ledger, entry))
        stats_uncount_free(&ledger->stats, entry.size);
    pthread_mutex_unlock(&ledger->lock);
}

struct entry ledger_take_next(struct ledger *ledger)
{
    return ledger->records ? ledger_take(ledger, ledger->records->entry.address, NULL)
                           : (struct entry){0};
}

void ledger_note_stream(struct ledger *ledger, uintptr_t address, struct CUstream_st *stream)
{
    pthread_mutex_lock(&ledger->lock);
    struct ledger_record *record = find(ledger, address);
    if (record && record->entry.stream != stream)
        record->entry.stream = CUPOOL_NO_STREAM;
    pthread_mutex_unlock(&ledger->lock);
}

struct stats ledger_stats(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    struct stats stats = ledger->stats;
    pthread_mutex_unlock(&ledger->lock);
    return stats;
}
