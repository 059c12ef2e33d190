#include "analysis/dictionary.h"

#include "analysis/storage.h"
#include "os/units.h"

#include <string.h>

#define uthash_fatal(reason) storage_check(NULL)
#define HASH_FUNCTION(key, size, result) ((result) = hash_of(key, size))
#include <uthash.h>

/* The key follows the value, and a zero byte follows the key. */
struct dictionary_entry {
    UT_hash_handle hh;
    uint64_t value[];
};

uint64_t dictionary_scramble(uint64_t number)
{
    static uint64_t seed;
    if (seed == 0)
        seed = read_clock(CLOCK_REALTIME);
    for (int round = 0; round < 2; round++) {
        unsigned __int128 product = (unsigned __int128)(number ^ seed) * 0x9e3779b97f4a7c15;
        number = (uint64_t)(product >> 64) ^ (uint64_t)product;
    }
    return number;
}

static unsigned hash_of(const void *key, size_t size)
{
    uint64_t hash = size;
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)key + done, smaller(sizeof word, size - done));
        hash = dictionary_scramble(hash ^ word);
    }
    return (unsigned)hash;
}

void *dictionary_at(struct dictionary *dictionary, const void *key, size_t key_size,
                    size_t value_size)
{
    struct dictionary_entry *entry;
    HASH_FIND(hh, dictionary->entries, key, (unsigned)key_size, entry);
    if (!entry) {
        entry = storage_zeroed(1, sizeof *entry + value_size + key_size + 1);
        char *own_key = memcpy((char *)entry->value + value_size, key, key_size);
        HASH_ADD_KEYPTR(hh, dictionary->entries, own_key, (unsigned)key_size, entry);
    }
    return entry->value;
}

void *dictionary_at_pair(struct dictionary *dictionary, uint64_t first, uint64_t second,
                         size_t value_size)
{
    uint64_t key[] = {first, second};
    return dictionary_at(dictionary, key, sizeof key, value_size);
}

const char *dictionary_keep(struct dictionary *dictionary, char *text)
{
    const char *kept = dictionary_at(dictionary, text, strlen(text), 0);
    free(text);
    return kept;
}

size_t dictionary_count(const struct dictionary *dictionary)
{
    return HASH_COUNT(dictionary->entries);
}

static void *value_of(struct dictionary_entry *entry)
{
    return entry ? entry->value : NULL;
}

void *dictionary_first(const struct dictionary *dictionary)
{
    return value_of(dictionary->entries);
}

void *dictionary_next(const void *value)
{
    const struct dictionary_entry *entry =
        (const void *)((const char *)value - offsetof(struct dictionary_entry, value));
    return value_of(entry->hh.next);
}

void dictionary_clear(struct dictionary *dictionary)
{
    struct dictionary_entry *entry = dictionary->entries;
    HASH_CLEAR(hh, dictionary->entries);
    while (entry) {
        struct dictionary_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
