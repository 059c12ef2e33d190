/* The source lines around the locations that a page shows. */
#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* For each "location" within the document that reads FILE:LINE, as far as there is room. It gives
 * {FILE: {lines: {number: text}, count: of all its lines, changed: since the run began}}, or
 * {FILE: {problem}}. */
json_t *sources_of(struct analysis *analysis, json_t *document);
