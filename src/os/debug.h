/* What only a build with CUPOOL_DEBUG does. In any other, both macros are constants.
 *
 * ASSERT(condition) ends the process with a message if the condition is false.
 *
 * RULE(name) marks a safety rule, and is true unless LIBCUPOOL_RULE_OFF names it. The code that
 * runs when it is false is wrong on purpose: tests/test_rules.py switches each rule off, and
 * expects a test to notice. Assertions are off too then, so that it is the test that notices. */
#pragma once

#include <stdbool.h>

/* For code that runs while a sanitizer is still looking up the functions that it wraps. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

_Noreturn void debug_fail(const char *condition, const char *file, int line);
bool debug_asserts(void);
bool debug_rule_is_on(const char *tagged_name);

/* test_rules.py lists a library's rules by this prefix. */
#define RULE_TAG "rule:"

#ifdef CUPOOL_DEBUG
#define ASSERT(condition) \
    ((condition) || !debug_asserts() ? (void)0 : debug_fail(#condition, __FILE__, __LINE__))
#define RULE(name) debug_rule_is_on(RULE_TAG #name)
#else
#define ASSERT(condition) ((void)(false && (condition)))
#define RULE(name) true
#endif
