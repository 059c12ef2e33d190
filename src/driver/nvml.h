/* NVIDIA's management library, which knows every process on a GPU. It is loaded at the first call,
 * so call it only if the user has asked for that or for a trace, and without the lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { PROCESS_NAME_SIZE = 16 };

/* More on one GPU is unheard of, and lists of them are on the program's stack. */
enum { MOST_GPU_PROCESSES = 128 };

struct gpu_process {
    int pid;
    char name[PROCESS_NAME_SIZE]; /* empty if it is unknown */
    size_t bytes;
};

struct gpu_processes {
    size_t count;
    struct gpu_process list[MOST_GPU_PROCESSES];
};

/* Those that compute on the device, with this one. Returns false if NVML is absent or can't say. */
bool nvml_processes(int device, struct gpu_processes *processes);

/* For asking about one device again and again. NVML then stays started until the process ends. */
struct process_info;
struct nvml_device {
    int (*list_processes)(void *handle, unsigned *count, struct process_info *list);
    void *handle; /* NULL if NVML doesn't know the device */
};

/* Returns false if NVML is absent, or doesn't start. */
bool nvml_open_device(int ordinal, struct nvml_device *device);

/* Sets `bytes` to what NVML charges to this process's pid, or to 0 if it has no figure for that.
 * Returns false if NVML gives no list. */
bool nvml_own_bytes(const struct nvml_device *device, size_t *bytes);
