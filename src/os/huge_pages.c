#include "os/huge_pages.h"

#include "os/thread.h"
#include "os/units.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)
#define SMALLEST_PAGE (4 * KIB)

/* The kernel's time goes into clearing the pages, which threads can share. */
enum { MOST_THREADS = 16, HUGE_PAGES_FOR_A_THREAD = 4 };

struct job {
    volatile char *pages;
    size_t size;
    atomic_size_t taken;
};

static void *touch(void *argument)
{
    struct job *job = argument;
    for (size_t start; (start = atomic_fetch_add(&job->taken, HUGE_PAGE)) < job->size;)
        for (size_t at = start; at < smaller(start + HUGE_PAGE, job->size); at += SMALLEST_PAGE)
            job->pages[at] = 0;
    return NULL;
}

/* The threads inherit the caller's affinity, so the pages land on its NUMA nodes. */
static void touch_in_parallel(struct job *job)
{
    cpu_set_t allowed;
    size_t processors =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t wanted =
        smaller(smaller(processors, MOST_THREADS), job->size / HUGE_PAGE / HUGE_PAGES_FOR_A_THREAD);

    pthread_t helpers[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && thread_start(&helpers[started], touch, job) == 0)
        started++;
    touch(job);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

static size_t mapped_size(size_t size)
{
    return round_up(size, (size_t)sysconf(_SC_PAGESIZE));
}

void *huge_pages_map(size_t size)
{
    int programs_errno = errno;
    size = mapped_size(size);
    char *pages =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) {
        size_t padding = -(uintptr_t)pages % HUGE_PAGE;
        munmap(pages, padding);
        pages += padding;
        munmap(pages + size, HUGE_PAGE - padding);
        madvise(pages, size, MADV_HUGEPAGE);
        touch_in_parallel(&(struct job){.pages = pages, .size = size});
    }
    errno = programs_errno;
    return pages == MAP_FAILED ? NULL : pages;
}

void huge_pages_unmap(void *pages, size_t size)
{
    munmap(pages, mapped_size(size));
}
