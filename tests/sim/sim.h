/* The simulated driver's state. One lock guards it, dropped only to run a host function or wait. */
#pragma once

#include "os/units.h"
#include "sim/control.h"
#include "stats/stats.h"
#include "support/cuda_versions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define CHUNK (2 * MIB)
#define MAX_DEVICES 4

struct point {
    uint64_t last_work;
    unsigned long long stream_id; /* 0 for all streams */
};

struct work {
    CUcontext awaited; /* if set, the work is to wait for that point */
    struct point point;
    struct work *next, *prev;
    uint64_t number;
    struct point barrier; /* its context's, when it was submitted */
    CUhostFn function;    /* or a fill, or with no size a free */
    void *argument;
    uintptr_t address;
    size_t size;
    uint32_t pattern;
};

struct CUstream_st {
    CUstream next;
    CUcontext context;
    unsigned long long id;
    bool blocking, running;
    struct work *queue;
    pthread_t thread; /* of a per-thread stream */
    bool per_thread;

    CUstreamCaptureStatus capture;
    CUstreamCaptureMode capture_mode;
    pthread_t capturer;
    uint64_t graph; /* the number of the one being captured */
};

struct CUctx_st {
    CUcontext next;
    int device;
    unsigned long long id; /* 0 while it is destroyed */
    CUresult fault;
    unsigned retains;
    unsigned freeing; /* threads waiting inside a free, which holds launches back */
    unsigned peers;   /* a bit for each device that can reach its memory */
    size_t overhead;
    struct point barrier; /* which all later work waits for */
    CUstream streams;
    struct belonging *belongings;
};

struct allocation {
    struct allocation *next;
    struct mapping *mapping;
    uintptr_t address;
    size_t size;
    unsigned long long id;
    unsigned sync_memops;
    int read_mostly, prefetched_to;
    CUstream attached_to;
};

struct mapping {
    struct mapping *next, *prev;
    uintptr_t address;
    size_t size, used;
    CUcontext context; /* NULL for async memory, which outlives its context */
    int device;
    enum kind kind;
    unsigned flags;
    bool on_card;
    struct allocation *allocations; /* in address order */
};

/* What a call needs before it can run. */
enum need { NEED_INIT, NEED_HEALTH, NEED_CONTEXT };

struct guard {
    CUresult result;
};

struct guard sim_enter(enum need need);
void sim_leave(struct guard *guard);

/* Opens a driver function: holds the lock until it returns. */
#define ENTER(need)                                                           \
    __attribute__((cleanup(sim_leave))) struct guard guard = sim_enter(need); \
    TRY(guard.result)

#define TRY(call)                  \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* entry.c */
void sim_wait(void);
void sim_notify(void);
void sim_run_unlocked(CUhostFn function, void *argument);
__attribute__((noreturn)) void sim_die(const char *why);

/* card.c */
extern int sim_device_count;
extern size_t sim_device_memory;
extern struct sim_usage sim_counts;
void card_open(void);
CUuuid card_uuid(int device);
CUresult card_take(int device, size_t size);
void card_give(int device, size_t size);
size_t card_free(int device);
CUresult card_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address);
void card_release(struct allocation *allocation);
void card_release_context(CUcontext context);
struct allocation *card_find(uintptr_t address, size_t size);
void card_touch(struct mapping *mapping);

/* consumers.c */
extern uint64_t sim_first_damage; /* the variable of CUPOOL_CHECK's module */

/* context.c */
extern CUcontext sim_contexts;
CUcontext sim_current(void);
void *context_allocate(size_t size); /* host memory that goes with the current context */

/* memory.c */
CUresult wait_for_users(struct mapping mapping);

/* multiprocessor.c */
bool multiprocessor_attribute(CUdevice_attribute attribute, int *value);

/* arrays.c */
void arrays_release_context(CUcontext context);

/* async_pool.c */
void pool_synchronized(int device);
void pool_release(struct allocation *allocation);

/* graph.c */
uint64_t graph_new_number(void);
CUgraph graph_numbered(uint64_t number);
uintptr_t graph_add_allocation(uint64_t graph, int device, size_t size);
bool graph_free(uint64_t graph, uintptr_t address); /* adds a node, or for graph 0 frees now */

/* vmm.c */
struct allocation *vmm_find(uintptr_t address);

/* registered.c */
struct allocation *registered_find(uintptr_t address);
void registered_release_context(CUcontext context);

/* stream.c */
extern uint64_t sim_last_work;
CUstream stream_named(CUstream stream);
CUresult stream_submit(CUstream stream, struct work work);
void stream_drain(CUstream stream);
void streams_drain(CUcontext context, bool blocking_only);
void streams_run_to(CUcontext context, struct point point);
bool streams_are_past(CUcontext context, struct point point);
void streams_destroy(CUcontext context);

/* capture.c */
CUresult capture_forbid_unsafe_call(void);
CUresult capture_forbid_wait(CUcontext context);
