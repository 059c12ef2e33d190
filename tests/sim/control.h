/* A simulated libcuda.so.1, so that the real preload can run without a GPU. It proves logic, never
 * speed; the parity scenarios run on both drivers and hold it to the real one's answers.
 *
 * Device memory is host memory, in 2 MiB chunks that small blocks share. Work runs as late as it
 * can, when someone waits for it, so a block that is reused too early gets its last owner's writes.
 * Work that touches freed memory aborts the process.
 *
 * SIM_DEVICES (default 1) and SIM_MEMORY_MIB (default 8192) shape it. With SIM_INTEGRATED, it
 * says that its memory is the host's. With SIM_WRAPPED, cuGetProcAddress hands out a wrapper, as a
 * tool might. With SIM_LENIENT, it takes a pinned flag and sizes of elements that today's driver
 * refuses. Child processes share the card. These functions let a test look inside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct sim_usage {
    size_t allocations, frees;                        /* that succeeded, of any kind */
    size_t device_bytes, pinned_bytes, managed_bytes; /* now allocated, as requested */
    size_t registered_bytes, array_bytes;
    size_t synchronizations, events, barriers; /* of a whole context */
    size_t graph_memory_queries;
};

struct sim_usage sim_usage(void);

/* The stream that a managed block was last attached to. */
void *sim_attached_stream(const void *block);

/* Calls the function when this thread's next driver call has done its work, but has not returned:
 * the moment at which another thread may be given what that call has freed. */
void sim_before_next_return(void (*function)(void));

/* Counting only calls made while their thread is exposed, makes the `nth` fail as out of memory. */
void sim_fail_call(long nth);
void sim_expose_thread(bool exposed);
bool sim_has_failed_call(void);
