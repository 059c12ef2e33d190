#include "os/debug.h"

#include "os/message.h"

#include <stdlib.h>
#include <string.h>

#ifdef CUPOOL_DEBUG

static const char *rule_off;

/* It comes before cupool's other constructor, which has a rule of its own. */
__attribute__((constructor(101))) static void read_rule_off(void)
{
    rule_off = getenv("LIBCUPOOL_RULE_OFF");
}

BEFORE_SANITIZERS bool debug_rule_is_on(const char *tagged_name)
{
    return !rule_off || strcmp(tagged_name + sizeof RULE_TAG - 1, rule_off) != 0;
}

bool debug_asserts(void)
{
    return !rule_off;
}

void debug_fail(const char *condition, const char *file, int line)
{
    message("%s:%d: this should hold, and doesn't: %s", file, line, condition);
    abort();
}

#endif
