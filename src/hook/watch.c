#include "hook/watch.h"

_Atomic uint64_t watch_call_time;
bool watch_times_calls;
