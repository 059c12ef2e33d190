#include "os/quote.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* libc's decoder follows the program's locale, which is usually "C". */
size_t quote_decode(const char *text, size_t available, unsigned *code)
{
    static const unsigned least_code[] = {0, 0, 0xa0, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return bytes[0] >= ' ' && bytes[0] < 0x7f;

    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (i == available || (bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= least_code[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

/* The text's terminator ends any character. */
static size_t printable_length(const char *text)
{
    return quote_decode(text, SIZE_MAX, &(unsigned){0});
}

static bool is_printable(const char *text)
{
    while (printable_length(text) > 0)
        text += printable_length(text);
    return *text == '\0';
}

static void write_escaped(FILE *out, const char *text, char quote,
                          void (*write_unprintable)(FILE *out, unsigned char byte))
{
    fputc(quote, out);
    while (*text) {
        size_t length = printable_length(text);
        if (length == 0) {
            write_unprintable(out, (unsigned char)*text++);
            continue;
        }
        if (*text == quote || *text == '\\')
            fputc('\\', out);
        fwrite(text, 1, length, out);
        text += length;
    }
    fputc(quote, out);
}

static void write_json_escape(FILE *out, unsigned char byte)
{
    fprintf(out, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
}

static void write_shell_escape(FILE *out, unsigned char byte)
{
    fprintf(out, "\\%03o", byte);
}

void quote_for_json(FILE *out, const char *text)
{
    write_escaped(out, text, '"', write_json_escape);
}

void quote_for_shell(FILE *out, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*text && text[strspn(text, plain)] == '\0') {
        fputs(text, out);
    } else if (is_printable(text) && !strchr(text, '\'')) {
        fprintf(out, "'%s'", text);
    } else {
        fputc('$', out);
        write_escaped(out, text, '\'', write_shell_escape);
    }
}
