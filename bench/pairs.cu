// Warm pairs of an allocation and its free, on an idle GPU.
#include "row.h"

#include <dlfcn.h>
#include <malloc.h>

void pairs()
{
    auto *synchronize = reinterpret_cast<cudaError_t (*)()>(
        dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxSynchronize"));
    Row("idle cuCtxSynchronize").time_warm([&] { check(synchronize()); });
    for (size_t size : {size_t{256}, 64 * KIB, MIB, 16 * MIB, GIB}) {
        for (bool beside : {false, true}) {
            Row row("pair, " + size_name(size) + (beside ? ", beside a live block" : ""));
            // While a neighbour keeps its 2 MiB chunk, the driver is quick too.
            Block neighbour;
            if (beside)
                neighbour = Block(256);
            row.time_warm([size] { Block block(size); });
        }
    }
}

void threads()
{
    for (int count : {1, 2, 4, 8, 16}) {
        Row row("pair, 1 MiB, " + std::to_string(count) + (count > 1 ? " threads" : " thread"));
        row.time_threads(count, [](int, cudaStream_t stream, Row::Pass pass) {
            double end = now() + (pass == Row::WARM_UP ? 150000
                                  : pass == Row::TIMED ? 60000
                                                       : 1000);
            long steps = 0;
            for (long batch = 1; now() < end; batch = std::min(1 + steps / 16, 64L))
                for (long i = 0; i < batch; i++, steps++)
                    Block block(MIB, stream);
            return steps;
        });
    }
}

static double host_bytes_in_use()
{
    struct mallinfo2 info = mallinfo2();
    return static_cast<double>(info.uordblks + info.hblkhd);
}

// Changing sizes take the way through the heap's lock and index, where one size does not.
static void time_pairs(const std::string &company, double host_bytes)
{
    {
        Row row("pair of one size, " + company);
        row.host_bytes = host_bytes;
        row.time_warm([] { Block block(MIB); });
    }
    Row row("pair of changing sizes, " + company);
    row.time_warm([step = size_t{0}]() mutable { Block block(MIB - step++ % 1000); });
}

// The blocks go with the process, which is much quicker than freeing them.
void million()
{
    const int count = 1000000;
    contender->allocate(512, nullptr);
    time_pairs("1 block live", 0);
    double before = host_bytes_in_use();
    for (int i = 0; i < count; i++)
        contender->allocate(512, nullptr);
    time_pairs("1,000,000 live", (host_bytes_in_use() - before) / count);
    std::_Exit(0);
}
