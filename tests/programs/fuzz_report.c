/* Takes any bytes through the reader, the profile and all three outputs.
 *
 *   fuzz_report TRACE COUNT    tries that many seeded mutants of a trace
 *
 * Built with -DWITH_LIBFUZZER -fsanitize=fuzzer, it is a target for libFuzzer instead. */
#include "command/analysis/history.h"
#include "command/analysis/html.h"
#include "command/analysis/perfetto.h"
#include "command/analysis/profile_reader.h"
#include "command/analysis/storage.h"
#include "command/analysis/terminal.h"
#include "os/units.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_LIMIT = 1 << 16, HEADER_SIZE = TRACE_MAGIC_SIZE + 1 };

static unsigned opened, refused;

/* Without this, hardly any mutant would get past the reader. */
static void mend_check_bytes(unsigned char *bytes, size_t size)
{
    for (size_t next = HEADER_SIZE; next + 2 < size;) {
        size_t length = bytes[next] & 0x7fU;
        if (bytes[next++] & 0x80)
            length |= (size_t)bytes[next++] << 7;
        if (length < 2 || length > size - next)
            return;
        bytes[next + length - 1] = trace_check_byte(bytes + next, length - 1);
        next += length;
    }
}

static void show(struct analysis *analysis)
{
    FILE *out = storage_check(fopen("/dev/null", "we"));
    json_t *document = document_create(analysis);
    terminal_document(out, document, true);
    html_write(out, analysis, document);
    perfetto_write(out, analysis, document);
    json_decref(document);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const unsigned char *input, size_t size)
{
    unsigned char *bytes = memcpy(storage_zeroed(size, 1), input, size);
    if (size % 8 != 0)
        mend_check_bytes(bytes, size);
    FILE *file = storage_check(fmemopen(bytes, size, "r"));
    struct analysis analysis = {.top = 3, .by_stack = size % 2};
    APPEND(analysis.profiles, analysis.profile_count, (struct profile){0});
    struct interval interval = {.to = {.text = size % 3 ? NULL : "5ms", .number = 5 * MILLISECOND}};
    /* With so little room, even these short traces have their slices merged. */
    struct history *history = history_create(1);
    history->slices.sum_limit = size % 64;
    if (profile_read(analysis.profiles, file, "mutant", &analysis.symbols, &interval, history) ==
        CUPOOL_OK) {
        opened++;
        show(&analysis);
    } else {
        refused++;
    }
    analysis_clear(&analysis);
    fclose(file);
    free(bytes);
    return 0;
}

#ifndef WITH_LIBFUZZER
/* Every record of the seed is short enough for its length to take one byte. */
static size_t random_record(struct random *dice, const unsigned char *bytes, size_t size)
{
    size_t start = HEADER_SIZE;
    for (size_t goal = random_below(dice, size); start + bytes[start] + 1 < goal;)
        start += bytes[start] + 1U;
    return start;
}

static size_t mutate(struct random *dice, unsigned char *bytes, size_t size)
{
    size_t record = random_record(dice, bytes, size);
    size_t length = smaller(bytes[record] + 1U, size - record);
    size_t at = record + random_below(dice, length);
    size_t added = 1 + random_below(dice, 9);
    switch (random_below(dice, 6)) {
    case 0:
        bytes[at] = (unsigned char)random_below(dice, 256);
        return size;
    case 1:
        bytes[at] = (unsigned char)random_below(dice, 4);
        return size;
    case 2: /* a huge number */
        memmove(bytes + at + added, bytes + at, size - at);
        memset(bytes + at, 0xff, added);
        bytes[record] = (unsigned char)(bytes[record] + added);
        return size + added;
    case 3: /* a record twice */
        memmove(bytes + record + length, bytes + record, size - record);
        return size + length;
    case 4: /* a record less */
        memmove(bytes + record, bytes + record + length, size - record - length);
        return larger(size - length, HEADER_SIZE + 1);
    default:
        return at + 1;
    }
}

int main(int count, char **arguments)
{
    static unsigned char seed[SIZE_LIMIT / 2];
    static unsigned char bytes[SIZE_LIMIT];
    FILE *file = count == 3 ? fopen(arguments[1], "re") : NULL;
    if (!file)
        return 1;
    size_t seed_size = fread(seed, 1, sizeof seed, file);
    fclose(file);

    struct random dice = random_from(1);
    for (long left = strtol(arguments[2], NULL, 10); left > 0; left--) {
        size_t size = seed_size;
        memcpy(bytes, seed, size);
        for (long changes = 1 + left % 3; changes > 0; changes--)
            size = mutate(&dice, bytes, size);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    printf("%u opened, %u refused\n", opened, refused);
    return 0;
}
#endif
