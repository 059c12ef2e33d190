#include "driver/nvml.h"

#include "driver/context.h"
#include "os/guard.h"
#include "os/undisturbed.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* From nvml.h, which not every toolkit has. Each function returns 0 for success. */
struct process_info {
    unsigned pid;
    unsigned long long bytes; /* or ULLONG_MAX, as under Windows */
    unsigned gpu_instance, compute_instance;
};

struct nvml {
    int (*init)(void);
    int (*shut_down)(void);
    int (*find_device)(const char *uuid, void **device);
    int (*list_processes)(void *device, unsigned *count, struct process_info *list);
    int (*name_process)(unsigned pid, char *name, unsigned size);
};

static bool load(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (library)
        *nvml = (struct nvml){dlsym(library, "nvmlInit_v2"), dlsym(library, "nvmlShutdown"),
                              dlsym(library, "nvmlDeviceGetHandleByUUID"),
                              dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3"),
                              dlsym(library, "nvmlSystemGetProcessName")};
    dlerror();
    return library && nvml->init && nvml->shut_down && nvml->find_device && nvml->list_processes &&
           nvml->name_process;
}

/* NVML numbers the devices in its own way, and knows nothing of CUDA_VISIBLE_DEVICES. */
static bool find_device(const struct nvml *nvml, int ordinal, void **device)
{
    CUuuid uuid;
    if (!driver_device_uuid(ordinal, &uuid))
        return false;
    char text[48] = "GPU";
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        snprintf(text + strlen(text), 4, "%s%02x", starts_group ? "-" : "",
                 (unsigned char)uuid.bytes[i]);
    }
    if (nvml->find_device(text, device) == 0)
        return true;
    memcpy(text, "MIG", 3); // NOLINT(bugprone-not-null-terminated-result): the text goes on
    return nvml->find_device(text, device) == 0;
}

static size_t bytes_of(struct process_info info)
{
    return info.bytes == ULLONG_MAX ? 0 : info.bytes;
}

static struct gpu_process describe(const struct nvml *nvml, struct process_info info)
{
    struct gpu_process process = {.pid = (int)info.pid, .bytes = bytes_of(info)};
    char path[1024] = "";
    if (nvml->name_process(info.pid, path, sizeof path) == 0)
        snprintf(process.name, sizeof process.name, "%.*s", PROCESS_NAME_SIZE - 1, basename(path));
    return process;
}

bool nvml_processes(int device, struct gpu_processes *processes)
{
    struct nvml nvml;
    /* It counts its users, so the program's own use of it goes on. */
    if (!load(&nvml) || nvml.init() != 0)
        return false;
    void *handle;
    struct process_info list[MOST_GPU_PROCESSES];
    unsigned count = MOST_GPU_PROCESSES;
    bool is_known =
        find_device(&nvml, device, &handle) && nvml.list_processes(handle, &count, list) == 0;
    processes->count = is_known ? count : 0;
    for (size_t i = 0; i < processes->count; i++)
        processes->list[i] = describe(&nvml, list[i]);
    nvml.shut_down();
    return is_known;
}

/* A fork waits for this. Otherwise a child that uses NVML might find NVML's own locks held by a
 * thread that it doesn't have. */
static struct guard asking = GUARD_INITIALIZER;

bool nvml_open_device(int ordinal, struct nvml_device *device)
{
    *device = (struct nvml_device){0};
    struct nvml nvml;
    void *handle;
    undisturbed_begin();
    bool has_started = load(&nvml) && nvml.init() == 0;
    if (has_started && find_device(&nvml, ordinal, &handle))
        *device = (struct nvml_device){nvml.list_processes, handle};
    undisturbed_end();
    return has_started;
}

bool nvml_own_bytes(const struct nvml_device *device, size_t *bytes)
{
    /* The thread's stack may be small. */
    static struct process_info list[MOST_GPU_PROCESSES];
    unsigned count = MOST_GPU_PROCESSES;
    unsigned pid = (unsigned)getpid();
    *bytes = 0;
    guard_take(&asking);
    bool is_known = device->handle && device->list_processes(device->handle, &count, list) == 0;
    for (size_t i = 0; is_known && i < count; i++)
        if (list[i].pid == pid)
            *bytes = bytes_of(list[i]);
    guard_release(&asking);
    return is_known;
}
