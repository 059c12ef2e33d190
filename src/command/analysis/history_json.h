/* A history as page/history.js reads it. Times are in nanoseconds.
 *
 *   history  {width, lacksMarks, starts: [time of each slice], marks: [[slice, name, number]],
 *             labels: [{function, location, role}], boxes: numbers, sites: [{function?, location,
 *             via?}], series: [[memory, site or -1, box or 0, whether the site is partial]],
 *             peaks: numbers, sums: numbers}
 *   boxes    for each box from 1: its parent or 0, and its label
 *   peaks    for each slice, a count, and as often: memory, bytes, time since the slice's start,
 *            highest, is_claim
 *   sums     for each slice, a count, and as often: series less the one before, kind, blocks, bytes
 *
 * `numbers` is a text. A number is its magnitude times two, plus one if it is negative, in base 32
 * from the lowest digit. Its last digit counts from '?', and the others from '_'. */
#pragma once

#include "command/analysis/history.h"

#include <jansson.h>

json_t *history_json(const struct profile *profile);
