// Pooling on a card that is crowded, and the longest that housekeeping holds up one call.
#include "row.h"

#include <thread>
#include <vector>

static __global__ void nothing()
{
}

static __global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

static size_t free_memory()
{
    size_t free_bytes;
    size_t total;
    check(cudaMemGetInfo(&free_bytes, &total));
    return free_bytes;
}

static void pair_on_a_nearly_full_card()
{
    // It outlives the row, and so isn't in the row's memory.
    Block ballast(free_memory() - 3 * GIB);
    Row row("16 MiB pair with 3 GiB of the card free");
    row.time_warm([] { Block block(16 * MIB); });
}

static void pair_beside_live_frames()
{
    constexpr size_t FRAME = size_t{640} * 480 * 4;
    Row row("frame-sized pair beside 1,000 live frames");
    std::vector<Block> frames(1000);
    for (Block &frame : frames)
        frame = Block(FRAME);
    row.time_warm([] { Block block(FRAME); });
}

static void growing_buffer()
{
    Row row("growing buffer, 16 to 850 MiB");
    auto grow = [] {
        Block buffer;
        auto step = [&, size = 16 * MIB]() mutable { buffer = Block(size += size / 100); };
        return Row::time_steps(400, step);
    };
    row.microseconds = grow();
    // Any sooner, the second pass would be a loop that repeats the sizes of the first.
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    Row::watch(grow);
}

void crowded()
{
    // It comes first, since what cupool keeps goes by the peak of the process.
    growing_buffer();
    pair_beside_live_frames();
    pair_on_a_nearly_full_card();
}

// Makes the call about once a millisecond, and returns the longest that it took.
template <typename Call> static double longest_call(double seconds, Call call)
{
    double longest = 0;
    for (double end = now() + seconds * 1e6; now() < end;) {
        longest = std::max(longest, Row::time_steps(1, call));
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return longest;
}

static void launch_beside_a_long_kernel()
{
    Row row("longest launch beside a long kernel, card 97% full");
    std::array<cudaStream_t, 2> streams{};
    for (cudaStream_t &stream : streams)
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    auto launch = [&] { nothing<<<1, 1, 0, streams[1]>>>(); };
    launch();
    spin<<<1, 1, 0, streams[0]>>>(1);
    Block ballast(free_memory() / 100 * 97);
    for (int i = 0; i < 3; i++)
        Block idle(GIB);
    // About two seconds.
    spin<<<1, 1, 0, streams[0]>>>(4000000000LL);
    row.microseconds = longest_call(1.5, launch);
    for (cudaStream_t stream : streams)
        check(cudaStreamDestroy(stream));
}

static void pair_as_many_blocks_decay()
{
    Row row("longest launch and pair as a million blocks decay");
    auto step = [] {
        nothing<<<1, 1>>>();
        Block block(64 * KIB);
    };
    step();
    std::vector<Block> blocks(1000000);
    for (Block &block : blocks)
        block = Block(512);
    // One in each of the driver's chunks stays, as it would in a program that goes on.
    for (size_t i = 0; i < blocks.size(); i++)
        if (i % 4096 != 0)
            blocks[i] = Block();
    row.microseconds = longest_call(2.5, step);
}

void pauses()
{
    launch_beside_a_long_kernel();
    pair_as_many_blocks_decay();
}
