/* Quotes users' text for output. Any bytes go in, and printable UTF-8 comes out. */
#pragma once

#include <stdio.h>

/* A JSON string. A byte that isn't UTF-8 becomes U+FFFD. */
void quote_for_json(FILE *out, const char *text);

/* One shell word that stands for exactly these bytes. */
void quote_for_shell(FILE *out, const char *text);

/* The length of the UTF-8 character at `text`, which has at least one byte `available`; or 0 for a
 * control character or a broken one. */
size_t quote_decode(const char *text, size_t available, unsigned *code);
