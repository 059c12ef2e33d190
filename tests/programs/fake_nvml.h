/* What a test program can see and set of the fake NVML, in its exported variable `fake_nvml`. */
#pragma once

#include <stddef.h>

struct fake_nvml {
    _Atomic size_t answers;              /* lists of processes given so far */
    _Atomic size_t others_bytes;         /* of a card, which aren't charged to this process */
    void (*_Atomic before_answer)(void); /* called once a list has been made */
};
