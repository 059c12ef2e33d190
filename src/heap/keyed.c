#include "heap/keyed.h"

void *keyed_find(struct keyed *table, uintptr_t address)
{
    struct keyed *record;
    HASH_FIND(hh, table, &address, sizeof address, record);
    return record;
}

void *keyed_add(struct keyed **table, uintptr_t address, size_t size)
{
    struct keyed *record = calloc(1, size);
    if (!record)
        return NULL;
    record->address = address;
    HASH_ADD(hh, *table, address, sizeof address, record);
    if (record->hh.tbl)
        return record;
    free(record);
    return NULL;
}

void keyed_drop(struct keyed **table, struct keyed *record)
{
    HASH_DEL(*table, record);
    free(record);
}
