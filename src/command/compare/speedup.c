#include "command/compare/speedup.h"

#include "os/units.h"

#include <stdlib.h>

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

uint64_t median_of(const uint64_t *times, size_t count)
{
    double sorted[MOST_RUNS] = {0};
    for (size_t i = 0; i < count; i++)
        sorted[i] = (double)times[i];
    qsort(sorted, count, sizeof *sorted, by_value);
    return (uint64_t)((sorted[(count - 1) / 2] + sorted[count / 2]) / 2);
}

static double ratio_of(uint64_t before, uint64_t after)
{
    return (double)larger(before, 1) / (double)larger(after, 1);
}

/* From each end, by the normal approximation of the test's statistic. It is 0 for up to five runs,
 * and 15 of the 100 ratios for ten. */
static size_t ratios_to_drop(size_t count)
{
    const double z = 2.576;
    double n = (double)count;
    double variance = n * n * (2 * n + 1) / 12;
    size_t dropped = 0;
    for (;; dropped++) {
        double distance = n * n / 2 - (double)(dropped + 1);
        if (distance < 0 || distance * distance < z * z * variance)
            return dropped;
    }
}

/* Fewer than five runs can't reach 99% whatever their order, so the range is made wider: by a
 * quarter of its width at each end, and by more if so few runs may have hidden the noise. */
static double margin_for(size_t count, double low, double high)
{
    static const double least[] = {[1] = 1.4, [2] = 1.2, [3] = 1.1, [4] = 1.05};
    if (count >= sizeof least / sizeof *least)
        return 1;
    double by_width = 1 + (high / low - 1) / 4;
    return by_width > least[count] ? by_width : least[count];
}

struct speedup speedup_of(const uint64_t *before, const uint64_t *after, size_t count)
{
    double ratios[MOST_RUNS * MOST_RUNS];
    size_t total = count * count;
    for (size_t i = 0; i < total; i++)
        ratios[i] = ratio_of(before[i / count], after[i % count]);
    qsort(ratios, total, sizeof *ratios, by_value);
    size_t dropped = ratios_to_drop(count);
    double low = ratios[dropped];
    double high = ratios[total - 1 - dropped];
    double margin = margin_for(count, low, high);
    return (struct speedup){
        .ratio = ratio_of(median_of(before, count), median_of(after, count)),
        .low = low / margin,
        .high = high * margin,
    };
}
