#include "command/analysis/dictionary.h"

#include "command/analysis/storage.h"
#include "command/reader/no_memory.h"
#include "containers/scramble.h"
#include "os/units.h"

#include <string.h>

#define uthash_fatal(reason) no_memory_exit()
#define HASH_FUNCTION(key, size, result) ((result) = hash_of(key, size))
#include <uthash.h>

/* The key follows the value, and a zero byte follows the key. */
struct dictionary_entry {
    UT_hash_handle hh;
    uint64_t value[];
};

static unsigned hash_of(const void *key, size_t size)
{
    static uint64_t seed;
    if (seed == 0)
        seed = read_clock(CLOCK_REALTIME);
    uint64_t hash = size;
    const char *next = key;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = scramble(hash ^ word, seed);
    }
    while (size > 0)
        hash = scramble(hash ^ (unsigned char)next[--size], seed);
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

void *dictionary_find(const struct dictionary *dictionary, const void *key, size_t key_size)
{
    struct dictionary_entry *entry;
    HASH_FIND(hh, dictionary->entries, key, (unsigned)key_size, entry);
    return entry ? entry->value : NULL;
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
