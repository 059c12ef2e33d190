#include "command/cli/kernel_output.h"

#include "os/quote.h"

#include <string.h>

static void print_limits(unsigned bits, bool json)
{
    static const struct {
        cupool_limit bit;
        const char *text, *json;
    } limits[] = {
        {CUPOOL_LIMIT_THREADS, "threads", "\"threads\""},
        {CUPOOL_LIMIT_BLOCKS, "blocks", "\"blocks\""},
        {CUPOOL_LIMIT_REGISTERS, "registers", "\"registers\""},
        {CUPOOL_LIMIT_SHARED_MEMORY, "shared memory", "\"shared_memory\""},
        {CUPOOL_LIMIT_OTHER, "something else, such as barriers", "\"other\""},
    };
    const char *separator = "";
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        if (bits & limits[i].bit) {
            printf("%s%s", separator, json ? limits[i].json : limits[i].text);
            separator = ", ";
        }
    }
}

static void print_text(const cupool_kernel_info *info, const cupool_occupancy *best)
{
    printf("\n%s\n", info->signature);
    if (strcmp(info->signature, info->mangled_name) != 0)
        printf("  mangled name     %s\n", info->mangled_name);
    printf("  registers        %u a thread\n", info->registers);
    printf("  static shared    %zu B a block\n", info->shared_bytes);
    printf("  local            %zu B a thread\n", info->local_bytes);
    printf("  constant         %zu B\n", info->constant_bytes);
    printf("  largest block    %u threads\n", info->max_block_size);
    printf("  best block       %u threads, %u to a multiprocessor\n", best->block_size,
           best->blocks_per_multiprocessor);
    printf("  occupancy        %.1f%%, limited by ", 100 * best->fraction);
    print_limits(best->limited_by, false);
    putchar('\n');
}

void print_kernels_as_text(const struct listing *listing)
{
    const cupool_module_info *module = listing->module;
    quote_for_shell(stdout, listing->file);
    printf(": %zu kernel%s, on %s (sm_%u)\n", module->kernel_count,
           module->kernel_count == 1 ? "" : "s", module->device_name, module->device_architecture);
    for (size_t i = 0; i < listing->count; i++)
        print_text(listing->kernels[i].info, &listing->kernels[i].best);
}

static void print_quoted(const char *before, const char *text)
{
    fputs(before, stdout);
    quote_for_json(stdout, text);
}

static void print_json(const cupool_kernel_info *info, const cupool_occupancy *best)
{
    print_quoted("\n  {\"name\": ", info->name);
    print_quoted(", \"signature\": ", info->signature);
    print_quoted(", \"mangled_name\": ", info->mangled_name);
    printf(",\n   \"registers\": %u, \"shared_bytes\": %zu, \"local_bytes\": %zu, "
           "\"constant_bytes\": %zu, \"max_block_size\": %u,\n",
           info->registers, info->shared_bytes, info->local_bytes, info->constant_bytes,
           info->max_block_size);
    printf("   \"occupancy\": {\"block_size\": %u, \"blocks_per_multiprocessor\": %u, "
           "\"grid_size\": %u, \"fraction\": %g, \"limited_by\": [",
           best->block_size, best->blocks_per_multiprocessor, best->grid_size, best->fraction);
    print_limits(best->limited_by, true);
    fputs("]}}", stdout);
}

void print_kernels_as_json(const struct listing *listing)
{
    const cupool_module_info *module = listing->module;
    print_quoted("{\"version\": 1, \"file\": ", listing->file);
    print_quoted(", \"device_name\": ", module->device_name);
    printf(", \"device_architecture\": %u, \"cached\": %s, \"kernels\": [",
           module->device_architecture, module->cached ? "true" : "false");
    for (size_t i = 0; i < listing->count; i++) {
        fputs(i > 0 ? "," : "", stdout);
        print_json(listing->kernels[i].info, &listing->kernels[i].best);
    }
    puts("]}");
}
