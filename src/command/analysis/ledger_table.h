#pragma once

#include "command/analysis/ledger.h"

#include <jansson.h>

/* The parts of NVML's highest figure, largest first. */
json_t *ledger_table_of(const struct ledger *ledger);
