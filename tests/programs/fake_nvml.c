/* A libnvidia-ml.so.1 whose every GPU has the same processes. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS, UNINITIALIZED, NOT_FOUND = 6, INSUFFICIENT_SIZE };

struct process_info {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static int users;

int nvmlInit_v2(void)
{
    users++;
    return SUCCESS;
}

int nvmlShutdown(void)
{
    return users-- > 0 ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
    int length = 0;
    sscanf(uuid, "GPU-%*8[0-9a-f]-%*4[0-9a-f]-%*4[0-9a-f]-%*4[0-9a-f]-%*12[0-9a-f]%n", &length);
    *device = &users;
    return users == 0 ? UNINITIALIZED : length == 40 && uuid[length] == '\0' ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                            struct process_info *list)
{
    unsigned own_pid = getenv("FAKE_NVML_HOST_PIDS") ? 3 : (unsigned)getpid();
    struct process_info all[] = {{.pid = 1, .bytes = 1ULL << 30},
                                 {.pid = own_pid, .bytes = 1ULL << 29},
                                 {.pid = 2, .bytes = 3ULL << 30}};
    for (int i = 0; i < 3 && getenv("FAKE_NVML_NO_BYTES"); i++)
        all[i].bytes = ULLONG_MAX;
    if (device != &users || *count < 3)
        return INSUFFICIENT_SIZE;
    memcpy(list, all, sizeof all);
    *count = 3;
    return SUCCESS;
}

int nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    snprintf(name, size, "/opt/bin/trainer");
    return pid == 2 ? SUCCESS : NOT_FOUND;
}
