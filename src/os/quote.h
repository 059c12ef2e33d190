/* Keeps users' text as text. Any bytes go in; printable UTF-8 comes out. */
#pragma once

#include <stdio.h>

/* A JSON string. A byte that isn't UTF-8 becomes U+FFFD. */
void quote_for_json(FILE *out, const char *text);

/* One shell word that stands for exactly these bytes. */
void quote_for_shell(FILE *out, const char *text);
