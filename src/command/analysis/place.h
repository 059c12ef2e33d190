#pragma once

#include "command/analysis/stack.h"

#include <jansson.h>

/* A stack's site and frames, as document.h describes a place. */
json_t *place_of(struct symbols *symbols, struct stack *stack);
