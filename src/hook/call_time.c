#include "hook/call_time.h"

_Atomic uint64_t call_time_total;
bool call_time_is_measured;
