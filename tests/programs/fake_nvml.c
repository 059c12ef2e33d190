/* A libnvidia-ml.so.1 for the simulated driver. Every GPU has two other processes, and this one
 * while anything is on its card.
 *
 * With FAKE_NVML_HOST_PIDS the process has another number. With FAKE_NVML_PID_TAKEN, another
 * process has its number too. With FAKE_NVML_NO_BYTES there are no figures, and with
 * FAKE_NVML_NO_DRIVER it doesn't start. */
#include "programs/fake_nvml.h"

#include "sim/sim.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { SUCCESS, UNINITIALIZED, NOT_FOUND = 6, INSUFFICIENT_SIZE, DRIVER_NOT_LOADED = 9 };

struct process_info {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

struct fake_nvml fake_nvml;

static atomic_int users;
static char devices[MAX_DEVICES];

static size_t used_on(int device)
{
    __attribute__((cleanup(sim_leave))) struct guard guard = sim_enter(NEED_INIT);
    (void)guard;
    return sim_device_memory - card_free(device) - fake_nvml.others_bytes;
}

int nvmlInit_v2(void)
{
    if (getenv("FAKE_NVML_NO_DRIVER"))
        return DRIVER_NOT_LOADED;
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
    if (users == 0 || length != 40 || uuid[length] != '\0')
        return users == 0 ? UNINITIALIZED : NOT_FOUND;
    /* A simulated card's first byte is its ordinal. */
    *device = &devices[uuid[strlen("GPU-0")] - '0'];
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                            struct process_info *list)
{
    if (users == 0 || *count < 3)
        return users == 0 ? UNINITIALIZED : INSUFFICIENT_SIZE;
    unsigned pid = (unsigned)getpid();
    bool is_taken = getenv("FAKE_NVML_PID_TAKEN");
    size_t used = used_on((int)((char *)device - devices));
    list[0] = (struct process_info){.pid = is_taken ? pid : 1, .bytes = GIB};
    list[1] = (struct process_info){.pid = 2, .bytes = 3 * GIB};
    list[2] = (struct process_info){.pid = is_taken || getenv("FAKE_NVML_HOST_PIDS") ? 3 : pid,
                                    .bytes = used};
    *count = used > 0 ? 3 : 2;
    for (unsigned i = 0; i < *count && getenv("FAKE_NVML_NO_BYTES"); i++)
        list[i].bytes = ULLONG_MAX;
    void (*before_answer)(void) = fake_nvml.before_answer;
    if (before_answer)
        before_answer();
    fake_nvml.answers++;
    return SUCCESS;
}

int nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    snprintf(name, size, "/opt/bin/trainer");
    return pid == 2 ? SUCCESS : NOT_FOUND;
}
