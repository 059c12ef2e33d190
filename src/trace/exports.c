#include "trace/exports.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>

struct search {
    const char *file, *name;
    const void *own;
    void *function;
};

static const void *table_of(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(library->dlpi_addr + segment->p_vaddr);
        while (entry->d_tag != DT_NULL && entry->d_tag != tag)
            entry++;
        /* The loader has added the bias, unless the segment is read-only. */
        if (entry->d_tag == tag)
            return (const void *)(entry->d_un.d_ptr +
                                  (segment->p_flags & PF_W ? 0 : library->dlpi_addr));
    }
    return NULL;
}

static void *function_if_named(const struct dl_phdr_info *library, size_t index, const char *name)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)table_of(library, DT_SYMTAB) + index;
    const char *names = table_of(library, DT_STRTAB);
    bool is_it = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                 strcmp(names + symbol->st_name, name) == 0;
    return is_it ? (void *)(library->dlpi_addr + symbol->st_value) : NULL;
}

/* GNU's hash table has a header, a filter, the first symbol of each bucket, and a word for each
 * hashed symbol, which is odd for the last of a bucket. */
static void *look_in_bucket(const struct dl_phdr_info *library, const uint32_t *table,
                            const char *name)
{
    uint32_t bucket_count = table[0];
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *hashes = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t index = bucket_count > 0 ? buckets[hash % bucket_count] : 0;
    for (; index != 0 && index >= first_hashed; index++) {
        void *function = function_if_named(library, index, name);
        if (function || hashes[index - first_hashed] % 2 != 0)
            return function;
    }
    return NULL;
}

static void *look_in(const struct dl_phdr_info *library, const char *name)
{
    const uint32_t *gnu = table_of(library, DT_GNU_HASH);
    if (gnu)
        return look_in_bucket(library, gnu, name);
    /* The second word of the older hash table is the count of symbols. */
    const uint32_t *older = table_of(library, DT_HASH);
    void *function = NULL;
    for (size_t i = 0; older && i < older[1] && !function; i++)
        function = function_if_named(library, i, name);
    return function;
}

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (search->file && strcmp(basename(library->dlpi_name), search->file) != 0)
        return 0;
    void *function = look_in(library, search->name);
    search->function = function == search->own ? NULL : function;
    return search->function != NULL;
}

void *exports_find_other(const void *own, const char *name)
{
    struct search search = {.name = name, .own = own};
    dl_iterate_phdr(search_library, &search);
    return search.function;
}

void *exports_find(const char *file, const char *name)
{
    struct search search = {.file = file, .name = name};
    dl_iterate_phdr(search_library, &search);
    return search.function;
}
