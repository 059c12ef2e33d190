#include "gpu/holders.h"

#include "driver/nvml.h"
#include "gpu/neighbours.h"
#include "options/active.h"
#include "os/cell.h"
#include "os/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_NAMED = 4 };

struct holders {
    struct gpu_processes processes;
    const char *title;
    size_t own_bytes; /* of this process, as far as they aren't in the list */
};

/* Returns false if NVML knows of no other process's bytes, as under Windows. */
static bool ask_nvml(const struct device *device, struct holders *holders)
{
    struct gpu_processes *processes = &holders->processes;
    if (!active_options->nvml || !nvml_processes(device->ordinal, processes))
        return false;
    size_t count = 0;
    size_t own_bytes = 0;
    for (size_t i = 0; i < processes->count; i++)
        if (processes->list[i].pid == getpid())
            own_bytes = processes->list[i].bytes;
        else if (processes->list[i].bytes > 0)
            processes->list[count++] = processes->list[i];
    processes->count = count;
    if (count == 0)
        return false;
    holders->own_bytes = own_bytes;
    /* In a container, NVML may give the host's pids. */
    holders->title =
        own_bytes > 0 ? "Other processes there" : "Processes there, perhaps with this one,";
    return true;
}

static int by_falling_bytes(const void *a, const void *b)
{
    size_t first = ((const struct gpu_process *)a)->bytes;
    size_t second = ((const struct gpu_process *)b)->bytes;
    return (first < second) - (first > second);
}

struct holders_text holders_describe(const struct device *device, size_t used_bytes,
                                     size_t own_bytes)
{
    struct holders holders = {.title = "Your other processes there", .own_bytes = own_bytes};
    struct gpu_processes *processes = &holders.processes;
    if (!ask_nvml(device, &holders))
        neighbours_list(device, processes);
    qsort(processes->list, processes->count, sizeof *processes->list, by_falling_bytes);

    struct holders_text said = {""};
    FILE *out = fmemopen(said.text, sizeof said.text, "w");
    if (!out)
        return said;
    size_t unexplained = excess(used_bytes, holders.own_bytes);
    size_t count = 0;
    for (; count < processes->count && processes->list[count].bytes > 0; count++)
        unexplained = excess(unexplained, processes->list[count].bytes);
    count = smaller(count, MOST_NAMED);
    if (count > 0)
        fprintf(out, " %s hold:", holders.title);
    for (size_t i = 0; i < count; i++) {
        const struct gpu_process *process = &processes->list[i];
        fprintf(out, " %s (pid %d) %s%s", process->name[0] ? process->name : "unknown",
                process->pid, bytes_text(process->bytes).text, i + 1 < count ? "," : ".");
    }
    if (unexplained > device->memory / 10)
        fprintf(out, " Other programs, or memory that cupool doesn't count, take %s%s.",
                bytes_text(unexplained).text,
                active_options->nvml ? "" : "; CUPOOL_NVML=on names any such programs");
    fclose(out);
    return said;
}
