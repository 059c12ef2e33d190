#include "row.h"

#include "support/glibc_dlsym.h"

#include <cstdio>
#include <fstream>
#include <mutex>
#include <pthread.h>
#include <thread>
#include <unistd.h>
#include <vector>

static Side measured_side;
static std::mutex peak_lock;
static long peak;

// From the driver itself, since cupool would count what it keeps as free.
static long device_in_use()
{
    static auto *get_info =
        reinterpret_cast<int (*)(size_t *, size_t *)>(unhooked("cuMemGetInfo_v2"));
    size_t free_bytes;
    size_t total;
    check(static_cast<cudaError_t>(get_info(&free_bytes, &total)));
    return static_cast<long>(total - free_bytes);
}

static long host_in_use()
{
    long mapped = 0;
    long resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * sysconf(_SC_PAGESIZE);
}

static long in_use()
{
    return (measured_side != Side::host ? device_in_use() : 0) +
           (measured_side != Side::device ? host_in_use() : 0);
}

std::string size_name(size_t size)
{
    return size >= GIB   ? std::to_string(size / GIB) + " GiB"
           : size >= MIB ? std::to_string(size / MIB) + " MiB"
           : size >= KIB ? std::to_string(size / KIB) + " KiB"
                         : std::to_string(size) + " B";
}

Row::Row(std::string row_name, Side side) : name(std::move(row_name))
{
    measured_side = side;
    peak = 0;
}

// What is left after a flush belongs to the context and its code.
Row::~Row()
{
    check(cudaDeviceSynchronize());
    contender->flush();
    std::printf("%s\t%f\t%ld\t%llx\t%f\n", name.c_str(), microseconds,
                std::max(peak - in_use(), 0L), checksum, host_bytes);
    std::fflush(stdout);
}

void Row::note_peak()
{
    std::lock_guard<std::mutex> guard(peak_lock);
    peak = std::max(peak, in_use());
}

void Row::watch(const std::function<void()> &pass)
{
    note_peak();
    watching = true;
    pass();
    watching = false;
    note_peak();
}

void Row::time_threads(int count, const std::function<long(int, cudaStream_t, Pass)> &work)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, static_cast<unsigned>(count) + 1);
    auto meet = [&] { pthread_barrier_wait(&barrier); };
    std::atomic<long> steps{0};
    std::vector<std::thread> team;
    team.reserve(static_cast<size_t>(count));
    for (int number = 0; number < count; number++) {
        team.emplace_back([&, number] {
            cudaStream_t stream;
            check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
            meet();
            work(number, stream, WARM_UP);
            meet();
            meet();
            steps += work(number, stream, TIMED);
            meet();
            meet();
            work(number, stream, WATCHED);
            meet();
            // CUB and RMM remember the stream until they are flushed.
            meet();
            check(cudaStreamDestroy(stream));
        });
    }
    meet();
    meet();
    double start = now();
    meet();
    meet();
    microseconds = (now() - start) / static_cast<double>(steps);
    watch([&] {
        meet();
        meet();
    });
    check(cudaDeviceSynchronize());
    contender->flush();
    meet();
    for (std::thread &thread : team)
        thread.join();
    pthread_barrier_destroy(&barrier);
}
