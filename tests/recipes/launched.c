/* The ./app of the recipes. Rank N allocates and frees 10 (N + 1) blocks, and keeps N + 1 MiB.
 * With APP_WAITS it then runs until it is killed. */
#include "support/driver_program.h"

#include <dlfcn.h>
#include <unistd.h>

/* Open MPI is loaded here so that building the tests doesn't need it. */
static int rank_from_mpi(void)
{
    void *mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    MUST(mpi == NULL);
    int (*start)(int *, char ***) = dlsym(mpi, "MPI_Init");
    int (*rank_in)(void *, int *) = dlsym(mpi, "MPI_Comm_rank");
    int (*finish)(void) = dlsym(mpi, "MPI_Finalize");
    int rank;
    MUST(start(NULL, NULL));
    MUST(rank_in(dlsym(mpi, "ompi_mpi_comm_world"), &rank));
    MUST(finish());
    return rank;
}

static int rank_from_slurm(void)
{
    const char *text = getenv("SLURM_PROCID");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

int main(void)
{
    size_t share = (size_t)(getenv("APP_USES_MPI") ? rank_from_mpi() : rank_from_slurm()) + 1;
    use_device(0);
    CUdeviceptr block;
    for (size_t i = 0; i < 10 * share; i++) {
        MUST(cuMemAlloc(&block, MIB));
        MUST(cuMemFree(block));
    }
    MUST(cuMemAlloc(&block, share * MIB));
    if (getenv("APP_WAITS"))
        pause();
    return 0;
}
