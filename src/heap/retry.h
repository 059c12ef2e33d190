/* A second try for any call that takes memory. */
#pragma once

#include "gpu/neighbours.h"
#include "heap/heap.h"

/* Makes the call, without the lock. If it runs out of memory, this process gives back what is idle,
 * and then its neighbours, for further tries. The first failure may have invalidated a capture, and
 * is the one that the program expects. */
#define WITH_IDLE_MEMORY(call)                                                      \
    ({                                                                              \
        CUresult outcome = (call);                                                  \
        if (outcome == CUDA_ERROR_OUT_OF_MEMORY) {                                  \
            heap_flush_and_suspend_caching();                                       \
            struct plea plea = {0};                                                 \
            do                                                                      \
                outcome = (call);                                                   \
            while (outcome == CUDA_ERROR_OUT_OF_MEMORY && neighbours_plead(&plea)); \
            outcome = outcome == CUDA_SUCCESS ? outcome : CUDA_ERROR_OUT_OF_MEMORY; \
            heap_resume_caching();                                                  \
        }                                                                           \
        outcome;                                                                    \
    })
