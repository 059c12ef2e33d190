#include "trace/exports.h"

#include "os/units.h"

#include <link.h>
#include <string.h>

struct search {
    const char *file, *name;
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

/* Only the hash tables tell. GNU's has a header, a filter, the first symbol of each bucket, and a
 * word for each hashed symbol, which is odd for the last of a bucket. */
static size_t count_symbols(const struct dl_phdr_info *library)
{
    const uint32_t *plain = table_of(library, DT_HASH);
    const uint32_t *gnu = table_of(library, DT_GNU_HASH);
    if (plain || !gnu)
        return plain ? plain[1] : 0;
    uint32_t bucket_count = gnu[0];
    uint32_t first_hashed = gnu[1];
    const uint32_t *buckets = gnu + 4 + gnu[2] * (sizeof(ElfW(Addr)) / sizeof *gnu);
    const uint32_t *hashes = buckets + bucket_count;
    size_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = larger(last, buckets[i]);
    if (last < first_hashed)
        return 0;
    while (hashes[last - first_hashed] % 2 == 0)
        last++;
    return last + 1;
}

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (strcmp(basename(library->dlpi_name), search->file) != 0)
        return 0;
    const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
    const char *names = table_of(library, DT_STRTAB);
    for (size_t i = symbols && names ? count_symbols(library) : 0; i-- > 0;)
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            strcmp(names + symbols[i].st_name, search->name) == 0)
            search->function = (void *)(library->dlpi_addr + symbols[i].st_value);
    return 1;
}

void *exports_find(const char *file, const char *name)
{
    struct search search = {file, name, NULL};
    dl_iterate_phdr(search_library, &search);
    return search.function;
}
