#include "trace/python_code.h"

#define HASH_NONFATAL_OOM 1

#include "containers/address_map.h"
#include "containers/scramble.h"
#include "containers/text_map.h"
#include "os/units.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct bytes {
    const unsigned char *data;
    size_t size;
};

/* All that decides an object's frames. */
enum { NAME, FILE_NAME, LINE_TABLE, PART_COUNT };

struct known_code {
    uint64_t checked_in_walk;
    uint32_t version;
    int first_line;
    size_t instruction_count;
    struct bytes parts[PART_COUNT];   /* copies, which follow the lines */
    const struct known_line *lines[]; /* by instruction, and NULL until it has been seen */
};

struct known_line {
    UT_hash_handle hh;
    struct python_frame frames[2]; /* by is_entry */
};

static struct address_map codes; /* a pointer to a known_code, by the object's address */
static struct known_line *lines;
static struct text_map texts;
static uint64_t walk;

const char *python_code_keep_text(const char *text)
{
    const struct text_entry *entry = text_map_add(&texts, text, UINT_MAX);
    return entry ? entry->text : NULL;
}

static size_t length_of(const void *object)
{
    return PYTHON_FIELD(size_t, object, PYTHON_OBJECT_LENGTH);
}

static struct python_string_state state_of(const void *string)
{
    return PYTHON_FIELD(struct python_string_state, string, PYTHON_STRING_STATE);
}

/* Each has 1, 2 or 4 bytes. An instance of a subclass of str keeps them elsewhere. */
static struct bytes characters_of(const struct python_layout *layout, const void *string)
{
    struct python_string_state state = state_of(string);
    const unsigned char *data = string;
    if (state.is_compact)
        data += state.is_ascii ? layout->string.ascii_size : layout->string.compact_size;
    else
        data = PYTHON_FIELD(void *, string, layout->string.compact_size);
    return (struct bytes){data, length_of(string) * state.width};
}

static char *put_utf8(char *end, uint32_t character)
{
    /* This is how Python keeps a byte of a file's name that it can't decode. */
    bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || is_raw_byte) {
        *end++ = (char)character;
        return end;
    }
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *end++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more-- > 0)
        *end++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return end;
}

static const char *text_of(const struct python_layout *layout, const void *string)
{
    static char text[PATH_MAX + sizeof "1234"];
    struct bytes characters = characters_of(layout, string);
    size_t width = state_of(string).width;
    char *end = text;
    for (size_t at = 0; at < characters.size && end < text + PATH_MAX; at += width) {
        const void *next = characters.data + at;
        end = put_utf8(end, width == 1   ? *(const uint8_t *)next
                            : width == 2 ? *(const uint16_t *)next
                                         : *(const uint32_t *)next);
    }
    *end = '\0';
    return python_code_keep_text(text);
}

/* Pairs of bytes: how much bytecode the entry covers, and the change of line. */
static int64_t lines_moved_in_3_10(struct bytes table, size_t instruction)
{
    enum { NO_LINE = -128 };
    int64_t moved = 0;
    size_t covered = 0;
    for (size_t at = 0; at + 1 < table.size && covered <= instruction * PYTHON_INSTRUCTION_SIZE;
         at += 2) {
        covered += table.data[at];
        int8_t change = (int8_t)table.data[at + 1];
        moved += change == NO_LINE ? 0 : change;
    }
    return moved;
}

/* Six bits to a byte, lowest first, and the lowest of all is the sign. */
static int64_t signed_number_at(struct bytes table, size_t at)
{
    int64_t number = 0;
    for (unsigned shift = 0; at < table.size && shift < 36; shift += 6) {
        number |= (int64_t)(table.data[at] & 63) << shift;
        if (!(table.data[at++] & 64))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only an entry's first byte has its top bit set. Below that are four bits for the entry's form,
 * and three for the instructions that it covers, less one. */
static int64_t lines_moved(struct bytes table, size_t instruction)
{
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG = 14 };
    int64_t moved = 0;
    size_t covered = 0;
    for (size_t at = 0; at < table.size && covered <= instruction; at++) {
        if (table.data[at] < 128)
            continue;
        covered += (table.data[at] & 7U) + 1;
        int form = table.data[at] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            moved += signed_number_at(table, at + 1);
        else if (form >= SAME_LINE && form <= TWO_LINES_ON)
            moved += form - SAME_LINE;
    }
    return moved;
}

static const struct known_line *decode(const struct python_layout *layout, const void *object,
                                       const struct known_code *code, size_t instruction)
{
    struct bytes table = code->parts[LINE_TABLE];
    int64_t line = code->first_line + (layout->minor == 10 ? lines_moved_in_3_10(table, instruction)
                                                           : lines_moved(table, instruction));
    struct python_frame frame;
    memset(&frame, 0, sizeof frame); /* its bytes are the key */
    frame.function = text_of(layout, PYTHON_FIELD(void *, object, layout->code.name));
    frame.file = text_of(layout, PYTHON_FIELD(void *, object, layout->code.file));
    frame.line = line < 0 ? 0 : (unsigned)line;
    if (!frame.function || !frame.file)
        return NULL;

    struct known_line *known;
    HASH_FIND(hh, lines, &frame, sizeof frame, known);
    if (known)
        return known;
    known = calloc(1, sizeof *known);
    if (!known)
        return NULL;
    memcpy(&known->frames[false], &frame, sizeof frame);
    known->frames[true] = frame;
    known->frames[true].is_entry = true;
    HASH_ADD_KEYPTR(hh, lines, known->frames, sizeof frame, known);
    return known;
}

static uint32_t version_of(const struct python_layout *layout, const void *object)
{
    return layout->code.version ? PYTHON_FIELD(uint32_t, object, layout->code.version) : 0;
}

static int first_line_of(const struct python_layout *layout, const void *object)
{
    return PYTHON_FIELD(int, object, layout->code.first_line);
}

static size_t instruction_count_of(const struct python_layout *layout, const void *object)
{
    if (!layout->code.bytecode)
        return length_of(object);
    return length_of(PYTHON_FIELD(void *, object, layout->code.bytecode)) / PYTHON_INSTRUCTION_SIZE;
}

static void find_parts(const struct python_layout *layout, const void *object,
                       struct bytes parts[PART_COUNT])
{
    const unsigned char *table = PYTHON_FIELD(void *, object, layout->code.line_table);
    parts[NAME] = characters_of(layout, PYTHON_FIELD(void *, object, layout->code.name));
    parts[FILE_NAME] = characters_of(layout, PYTHON_FIELD(void *, object, layout->code.file));
    parts[LINE_TABLE] = (struct bytes){table + PYTHON_BYTES_DATA, length_of(table)};
}

static bool is_the_same(const struct python_layout *layout, const void *object,
                        const struct known_code *code)
{
    /* Each interpreter of a process counts its versions from 1, so these are compared too. */
    if (code->first_line != first_line_of(layout, object) ||
        code->instruction_count != instruction_count_of(layout, object))
        return false;
    if (code->version != 0)
        return code->version == version_of(layout, object);
    struct bytes parts[PART_COUNT];
    find_parts(layout, object, parts);
    for (int i = 0; i < PART_COUNT; i++)
        if (parts[i].size != code->parts[i].size ||
            memcmp(parts[i].data, code->parts[i].data, parts[i].size) != 0)
            return false;
    return true;
}

uint64_t python_code_fingerprint(const struct python_layout *layout, const void *object)
{
    uint64_t version = version_of(layout, object);
    if (version == 0)
        return 0;
    return scramble(version << 32 | (uint32_t)first_line_of(layout, object),
                    (uintptr_t)object ^ instruction_count_of(layout, object) << 48);
}

static struct known_code *copy_of(const struct python_layout *layout, const void *object)
{
    struct bytes parts[PART_COUNT];
    find_parts(layout, object, parts);
    size_t count = instruction_count_of(layout, object);
    /* With a spare line, so that code with no instructions needs no case of its own. */
    size_t size = sizeof(struct known_code) + (count + 1) * sizeof(struct known_line *);
    struct known_code *code =
        calloc(1, size + parts[NAME].size + parts[FILE_NAME].size + parts[LINE_TABLE].size);
    if (!code)
        return NULL;
    code->version = version_of(layout, object);
    code->first_line = first_line_of(layout, object);
    code->instruction_count = count;
    unsigned char *end = (unsigned char *)code + size;
    for (int i = 0; i < PART_COUNT; i++) {
        code->parts[i] = (struct bytes){end, parts[i].size};
        end = mempcpy(end, parts[i].data, parts[i].size);
    }
    return code;
}

static struct known_code *look_up(const struct python_layout *layout, const void *object)
{
    struct known_code **slot = address_map_find(&codes, (uintptr_t)object);
    if (slot && *slot && ((*slot)->checked_in_walk == walk || is_the_same(layout, object, *slot)))
        return *slot;
    slot = address_map_add(&codes, (uintptr_t)object, sizeof(struct known_code *));
    if (!slot)
        return NULL;
    free(*slot);
    return *slot = copy_of(layout, object);
}

void python_code_begin_walk(void)
{
    walk++;
}

const struct python_frame *python_code_frame(const struct python_layout *layout, const void *object,
                                             size_t instruction, bool is_entry)
{
    struct known_code *code = look_up(layout, object);
    if (!code)
        return NULL;
    code->checked_in_walk = walk;
    const struct known_line **line = &code->lines[smaller(instruction, code->instruction_count)];
    if (!*line)
        *line = decode(layout, object, code, instruction);
    return *line ? &(*line)->frames[is_entry] : NULL;
}
