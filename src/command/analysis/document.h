/* A report on traces, as a JSON value whose texts are ready to show. The terminal and the page both
 * show this one value, so they can't disagree. It is no stable format.
 *
 *   document  {about, verdict?, processes: [process], summary: table, notes: [text]}
 *   process   {label, command, about, settings, warning?, cautions: [text], findings: [finding],
 *              leading: [table, for before the summary], tables: [table],
 *              notable: whether its findings, a failure, its peak or its growth stand out}
 *   finding   {title, places: [place with a label]}
 *   table     {title, columns: [text], rows: [row], foot?, names: how many columns aren't figures,
 *              folded?: the page has its figures elsewhere too}
 *   row       {cells: [text]}; in a table of sites it is also a place, and has a share;
 *             in that of growth, it has a rise: {memory, since, until}
 *   place     {function?, location, via?, stack: [{function?, location, own}]}
 */
#pragma once

#include "command/analysis/analysis.h"

#include <jansson.h>

/* Puts the profiles in order, and makes their labels distinct. */
json_t *document_create(struct analysis *analysis);

/* Says which files gave no names, of those that have been needed so far. */
json_t *document_notes(const struct symbols *symbols);
