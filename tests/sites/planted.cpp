// A program with a peak, a leak and churn, which can also `die` or `overrun`. test_sites.py finds
// each line by its comment.
#include <cuda.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS)
        std::abort();
}

namespace solver
{
template <typename T> struct Grid {
    CUdeviceptr cells;

    __attribute__((always_inline)) explicit Grid(size_t bytes)
    {
        check(cuMemAlloc(&cells, bytes)); // inlined
    }

    __attribute__((noinline)) void operator<<(size_t bytes) const &
    {
        CUdeviceptr scratch;
        check(cuMemAlloc(&scratch, bytes)); // churn
        check(cuMemFree(scratch));
    }
};
} // namespace solver

namespace
{
__attribute__((noinline)) void forget(size_t bytes)
{
    CUdeviceptr table;
    // The return address is on the next line.
    CUresult result = cuMemAlloc(&table, bytes); // leak
    check(result);
}
} // namespace

int main(int count, char **arguments)
{
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));

    forget(3 << 20);                                                      // caller
    solver::Grid<std::map<std::string, std::vector<int>>> grid(32 << 20); // peak
    for (int step = 0; step < 50; step++)
        grid << (1 << 20);
    if (count > 1 && *arguments[1] == 'd')
        std::raise(SIGKILL);
    if (count > 1 && *arguments[1] == 'o')
        check(cuMemcpyHtoD(grid.cells + (32 << 20), "", 1));
    check(cuMemFree(grid.cells)); // free
}
