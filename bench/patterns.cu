// Sequences of sizes, on an idle GPU. A step is one allocation and one free.
#include "row.h"

#include <vector>

static void replace_at_random(const char *name, size_t live, size_t least, size_t most, long steps)
{
    Row row(name);
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the same for each contender
    std::vector<Block> blocks(live);
    // Drawn ahead, since that takes as long as a hit.
    std::vector<std::pair<size_t, size_t>> draws(static_cast<size_t>(steps) * 4);
    for (auto &draw : draws)
        draw = {random() % live, log_uniform(random, least, most)};
    row.time_sequence(2 * steps, steps, [&, draw = draws.begin()]() mutable {
        blocks[draw->first] = Block();
        blocks[draw->first] = Block(draw->second);
        ++draw;
    });
}

void random_small()
{
    replace_at_random("1,000 live, 256 B to 64 MiB", 1000, 256, 64 * MIB, 15000);
}

void random_large()
{
    replace_at_random("20 live, 1 MiB to 2 GiB", 20, MIB, 2 * GIB, 2000);
}

void cycle()
{
    Row row("cycle of five sizes, 100 to 900 MiB");
    row.time_sequence(
        50, 500, [step = size_t{0}]() mutable { Block block((100 + step++ % 5 * 200) * MIB); });
}

// Work that starts with nothing to reuse. It returns its time, and this takes the median of three.
template <typename Work> static void from_cold(const char *name, Work work)
{
    Row row(name);
    std::array<double, 3> times{};
    for (double &time : times) {
        time = work();
        check(cudaDeviceSynchronize());
        contender->flush();
    }
    std::sort(times.begin(), times.end());
    row.microseconds = times[1];
    Row::watch(work);
}

// The blocks all stay live, and freeing them isn't timed.
static double first_allocations(size_t size, long count)
{
    std::vector<Block> blocks(static_cast<size_t>(count));
    auto step = [&, block = blocks.begin()]() mutable { *block++ = Block(size); };
    return Row::time_steps(count, step);
}

void misses()
{
    from_cold("first allocation, 4 KiB", [] { return first_allocations(4 * KIB, 5000); });
    from_cold("growing buffer, 8 to 70 MiB", [] {
        Block buffer;
        auto step = [&, size = 8 * MIB]() mutable { buffer = Block(size += 64 * KIB); };
        return Row::time_steps(1000, step);
    });
    from_cold("first allocation, 40 MiB", [] { return first_allocations(40 * MIB, 100); });
    // Each is more than a size class above the last, so each is a miss.
    from_cold("rising sizes, 1 MiB to 4 GiB", [] {
        auto step = [size = MIB]() mutable { Block block(size += size / 7); };
        return Row::time_steps(62, step);
    });
}
