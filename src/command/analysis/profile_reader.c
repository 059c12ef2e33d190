#include "command/analysis/profile_reader.h"

#include "command/analysis/address_space.h"
#include "command/analysis/counting.h"
#include "command/analysis/stack.h"
#include "command/analysis/storage.h"
#include "command/analysis/stored_names.h"
#include "command/analysis/tallies.h"
#include "command/analysis/text.h"
#include "options/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Each memory gets tables and charts, which take far more room than its few bytes in a trace. */
enum { MEMORY_LIMIT = 1024 };

static char *printable(struct trace_text text)
{
    return text_printable(text.bytes, text.length);
}

static void define_process(struct profile *profile, const struct trace_record *record)
{
    profile->pid = record->process.pid;
    profile->rank = record->process.rank;
    profile->start = record->process.start;
    profile->host = printable(record->process.host);
    profile->command = printable(record->process.command);
    profile->label = profile->rank >= 0 ? storage_print("rank %d", profile->rank)
                                        : storage_print("pid %" PRIu64, profile->pid);
}

static bool turns_checking_on(const char *name, struct trace_text value)
{
    struct options options = {0};
    char *text = storage_print("%.*s", (int)value.length, value.bytes);
    for (const struct option_row *row = option_table; row->name; row++)
        if (strcmp(row->name, name) == 0)
            option_parse(row, text, &options, &(struct option_fault){0});
    free(text);
    return options.check;
}

static void define_setting(struct profile *profile, const struct trace_record *record)
{
    char *name = printable(record->setting.name);
    char *value = printable(record->setting.value);
    APPEND(profile->settings, profile->setting_count, storage_print("%s=%s", name, value));
    profile->checked |= turns_checking_on(name, record->setting.value);
    free(name);
    free(value);
}

static void define_module(const struct profile *profile, struct address_space *space,
                          struct symbols *symbols, const struct trace_record *record)
{
    struct module *module = symbols_module(symbols, record->module.path, &record->module.build_id);
    if (profile->start < module->first_run)
        module->first_run = profile->start;
    address_space_map(space, record, module);
}

static void name_memory(struct memory *memory, struct dictionary *texts)
{
    const char *name = memory->inner_pool ? memory->inner_pool : kind_name(memory->kind);
    memory->name = dictionary_keep(
        texts, storage_print(memory->device == NO_DEVICE ? "%s" : "%s %d", name, memory->device));
    memory->own_site.location = dictionary_keep(texts, storage_print("%s's pool", name));
    memory->own_stack.site = &memory->own_site;
}

static struct memory *memory_of(struct counting *counting, const struct trace_record *record)
{
    struct profile *profile = counting->profile;
    bool is_inner = record->pool.kind == TRACE_KIND_INNER;
    const char *inner_pool = is_inner ? profile->names[record->pool.name] : NULL;
    uint64_t key[] = {record->pool.kind, (uint64_t)record->pool.device, (uintptr_t)inner_pool};
    struct memory *memory = dictionary_at(&profile->memory_index, key, sizeof key, sizeof *memory);
    if (!memory->name) {
        *memory = (struct memory){.inner_pool = inner_pool,
                                  .kind = is_inner ? KIND_DEVICE : (enum kind)record->pool.kind,
                                  .device = record->pool.device};
        name_memory(memory, &counting->symbols->texts);
        counting_add_memory(counting, memory);
        APPEND(profile->memories, profile->memory_count, memory);
    }
    return memory;
}

static void define_pool(struct counting *counting, const struct trace_record *record)
{
    struct profile *profile = counting->profile;
    struct traced_pool pool = {0};
    pool.context =
        dictionary_at_pair(&profile->contexts, record->pool.context, 0, sizeof *pool.context);
    if (record->pool.kind < KIND_COUNT || record->pool.kind == TRACE_KIND_INNER)
        pool.memory = memory_of(counting, record);
    APPEND(profile->pools, profile->pool_count, pool);
}

static int compare_memories(const void *left, const void *right)
{
    const struct memory *a = *(struct memory *const *)left;
    const struct memory *b = *(struct memory *const *)right;
    int order = a->inner_pool && b->inner_pool ? strcmp(a->inner_pool, b->inner_pool)
                                               : !a->inner_pool - !b->inner_pool;
    order = order ? order : (int)a->kind - (int)b->kind;
    return order ? order : (a->device > b->device) - (a->device < b->device);
}

cupool_status profile_read(struct profile *profile, FILE *file, const char *path,
                           struct symbols *symbols, const struct interval *interval,
                           struct history *history)
{
    *profile = (struct profile){
        .file = text_printable(path, strlen(path)), .interval = *interval, .history = history};
    APPEND(profile->stacks, profile->stack_count, (struct stack){0});
    APPEND(profile->names, profile->name_count, "");
    stored_names_hide(&symbols->stored);
    struct reader *reader;
    cupool_status status = reader_open(file, path, &reader);
    if (status != CUPOOL_OK)
        return status;

    struct address_space space = {0};
    struct counting counting = {.profile = profile, .symbols = symbols};
    struct trace_record record;
    while (reader_next(reader, &record)) {
        if (record.type == RECORD_PROCESS)
            define_process(profile, &record);
        else if (record.type == RECORD_SETTING)
            define_setting(profile, &record);
        else if (record.type == RECORD_MODULE)
            define_module(profile, &space, symbols, &record);
        else if (record.type == RECORD_STACK)
            APPEND(profile->stacks, profile->stack_count,
                   stack_of_record(&record, profile->names, &space, symbols));
        else if (record.type == RECORD_NAME)
            APPEND(profile->names, profile->name_count,
                   dictionary_keep(&symbols->texts, printable(record.name)));
        else if (record.type == RECORD_STORED_FILE || record.type == RECORD_STORED_LINE)
            stored_names_add(&symbols->stored, &record);
        else if (record.type == RECORD_POOL)
            define_pool(&counting, &record);
        else if (!counting_apply(&counting, record.type, &record.event))
            reader_refuse(reader, "more bytes are live than there are addresses");
        if (profile->memory_count > MEMORY_LIMIT ||
            dictionary_count(&profile->ledgers) > MEMORY_LIMIT)
            reader_refuse(reader, "there are more devices than any machine has");
    }
    counting_finish(&counting);
    if (profile->memories)
        qsort(profile->memories, profile->memory_count, sizeof *profile->memories,
              compare_memories);
    profile->state = reader_state(reader);
    profile->last_offset = reader_offset(reader);

    address_space_clear(&space);
    reader_close(reader);
    return profile->state == TRACE_REFUSED
               ? CUPOOL_ERROR_FILE
               : interval_check(&profile->interval, path, profile->duration);
}
