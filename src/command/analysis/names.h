#pragma once

/* A symbol as a table shows it: demangled and printable, with no return type or parameters, and
 * with <...> for long template arguments. The caller frees it. */
char *names_readable(const char *symbol);
