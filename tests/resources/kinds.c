/* What is particular to one kind of resource. */
#include "resources/subjects.h"
#include "sim/control.h"

#include <pthread.h>
#include <unistd.h>

#pragma weak sim_attached_stream

static void check_limit(cupool_resource *resource)
{
    CHECK(statistic(resource, CUPOOL_RESERVED_BYTES) == 8 * MIB);
    CUstream stream = new_stream();
    char *first = take(resource, 4 * MIB, stream);
    char *second = take(resource, 4 * MIB, stream);
    CHECK((size_t)labs(first - second) == 4 * MIB && statistic(resource, CUPOOL_HITS) == 2);
    void *third = take(resource, 8 * MIB, stream);
    FAILS(cupool_allocate(resource, 1, stream, &(void *){0}), OUT_OF_MEMORY, "limit of 16777216");

    /* Blocks that wait for a stream make way too, and so does the initial one. */
    delay(stream);
    OK(cupool_deallocate(resource, first, 4 * MIB, stream));
    OK(cupool_deallocate(resource, second, 4 * MIB, stream));
    OK(cupool_deallocate(resource, third, 8 * MIB, stream));
    take(resource, 16 * MIB, new_stream());
    CHECK(statistic(resource, CUPOOL_PEAK_RESERVED_BYTES) == 16 * MIB);
    cupool_resource_destroy(resource);
}

SCENARIO(a_pool_carves_its_initial_size_and_keeps_to_its_limit)
{
    use_device(0);
    cupool_resource *resource;
    OK(cupool_device_pool_create(0, 8 * MIB, 16 * MIB, &resource));
    check_limit(resource);
    OK(cupool_pinned_pool_create(8 * MIB, 16 * MIB, &resource));
    check_limit(resource);

    cupool_resource *upstream;
    OK(cupool_device_pool_create(0, 0, 0, &upstream));
    OK(cupool_pool_create(upstream, 8 * MIB, 16 * MIB, &resource));
    check_limit(resource);
    CHECK(statistic(upstream, CUPOOL_LIVE_COUNT) == 0);
    cupool_resource_destroy(upstream);
}

SCENARIO(bad_settings_are_refused)
{
    use_device(0);
    cupool_resource *resource = (cupool_resource *)&resource;
    FAILS(cupool_device_pool_create(99, 0, 0, &resource), INVALID_ARGUMENT, "no device 99");
    CHECK(!resource);
    FAILS(cupool_device_pool_create(-1, 0, 0, &resource), INVALID_ARGUMENT, "no device -1");
    FAILS(cupool_device_pool_create(0, 2 * MIB, MIB, &resource), INVALID_ARGUMENT, "over the");
    FAILS(cupool_device_pool_create(0, SIZE_MAX, 0, &resource), OUT_OF_MEMORY, "start with");
    FAILS(cupool_pinned_pool_create(SIZE_MAX, 0, &resource), OUT_OF_MEMORY, "start with");
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the test
    FAILS(cupool_managed_pool_create(3, &resource), INVALID_ARGUMENT, "cupool_attach");
    FAILS(cupool_pool_create(NULL, 0, 0, &resource), INVALID_ARGUMENT, "`upstream`");

    cupool_resource *single;
    OK(cupool_managed_pool_create(CUPOOL_ATTACH_SINGLE, &single));
    FAILS(cupool_pool_create(single, 0, 0, &resource), INVALID_ARGUMENT, "can't be an upstream");
    cupool_resource_destroy(single);

    typedef cupool_stream_ordered_options options;
    FAILS(cupool_stream_ordered_create(&(options){.reserved[7] = 1}, &resource), INVALID_ARGUMENT,
          "reserved");
    FAILS(cupool_stream_ordered_create(&(options){.device = 99}, &resource), INVALID_ARGUMENT,
          "no device 99");
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the test
    FAILS(cupool_stream_ordered_create(&(options){.opportunistic = 3}, &resource), INVALID_ARGUMENT,
          "cupool_reuse");
    FAILS(cupool_stream_ordered_create(&(options){.initial_size = 2 * total_memory()}, &resource),
          OUT_OF_MEMORY, "start with");

    cupool_callbacks callbacks = host_callbacks();
    callbacks.reserved[0] = 1;
    FAILS(cupool_callback_resource_create(&callbacks, &resource), INVALID_ARGUMENT, "reserved");
    callbacks = host_callbacks();
    callbacks.alignment = 24;
    FAILS(cupool_callback_resource_create(&callbacks, &resource), INVALID_ARGUMENT, "power of two");
    callbacks.deallocate = NULL;
    FAILS(cupool_callback_resource_create(&callbacks, &resource), INVALID_ARGUMENT, "deallocate");
}

SCENARIO(one_pool_gets_the_idle_memory_of_another)
{
    use_device(0);
    size_t size = free_memory() / 10 * 6;
    cupool_resource *first;
    cupool_resource *second;
    cupool_resource *ordered;
    OK(cupool_device_pool_create(0, 0, 0, &first));
    OK(cupool_device_pool_create(0, 0, 0, &second));
    OK(cupool_stream_ordered_create(NULL, &ordered));
    OK(cupool_deallocate(first, take(first, size, NULL), size, NULL));
    OK(cupool_deallocate(second, take(second, size, NULL), size, NULL));
    OK(cupool_deallocate(ordered, take(ordered, size, NULL), size, NULL));
    CHECK(statistic(first, CUPOOL_RESERVED_BYTES) + statistic(second, CUPOOL_RESERVED_BYTES) == 0);
    cupool_resource_destroy(first);
    cupool_resource_destroy(second);
    cupool_resource_destroy(ordered);
}

SCENARIO(a_pool_that_is_used_only_on_streams_evicts)
{
    use_device(0);
    cupool_resource *pool;
    OK(cupool_device_pool_create(0, 0, 0, &pool));
    CUstream stream = new_stream();
    size_t twentieth = total_memory() / 20;
    for (size_t size = twentieth / 16; size < twentieth; size += size / 7) {
        void *block = take(pool, size, stream);
        CHECK(statistic(pool, CUPOOL_RESERVED_BYTES) <= size + twentieth);
        OK(cupool_deallocate(pool, block, size, stream));
        MUST(cuStreamSynchronize(stream));
    }
    cupool_resource_destroy(pool);
}

SCENARIO(a_pools_idle_memory_counts_as_free)
{
    use_device(0);
    cupool_resource *pool;
    OK(cupool_device_pool_create(0, 0, 0, &pool));
    size_t before = free_memory();
    void *block = take(pool, GIB, NULL);
    CHECK(free_memory() < before - GIB / 2);
    OK(cupool_deallocate(pool, block, GIB, NULL));
    CHECK(statistic(pool, CUPOOL_RESERVED_BYTES) == GIB);
    CHECK(free_memory() > before - GIB / 2);
    cupool_resource_destroy(pool);
}

static uint64_t pool_attribute(const cupool_resource *resource, CUmemPool_attribute attribute)
{
    uint64_t value = 0;
    MUST(cuMemPoolGetAttribute(cupool_stream_ordered_pool(resource), attribute, &value));
    return value;
}

SCENARIO(a_stream_ordered_resource_sets_up_a_pool_of_its_own)
{
    use_device(0);
    cupool_resource *plain;
    cupool_resource *tuned;
    OK(cupool_stream_ordered_create(NULL, &plain));
    cupool_stream_ordered_options options = {
        0, 64 * MIB, 128 * MIB, CUPOOL_REUSE_FORBID, CUPOOL_REUSE_ALLOW, CUPOOL_REUSE_FORBID, {0}};
    OK(cupool_stream_ordered_create(&options, &tuned));
    MUST(cuCtxSynchronize());
    CHECK(statistic(tuned, CUPOOL_RESERVED_BYTES) >= 64 * MIB);
    CHECK(pool_attribute(tuned, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) == 128 * MIB);
    CHECK(pool_attribute(tuned, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES) == 0);
    CHECK(pool_attribute(tuned, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC) == 1);
    CHECK(pool_attribute(tuned, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) == 0);
    CHECK(pool_attribute(plain, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) == 0);
    CHECK(pool_attribute(plain, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES) == 1);

    take(plain, MIB, NULL);
    CHECK(pool_attribute(plain, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == MIB);
    CHECK(pool_attribute(tuned, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 0);
    cupool_resource_destroy(plain);
    cupool_resource_destroy(tuned);
}

SCENARIO(single_attachment_needs_a_real_stream)
{
    use_device(0);
    cupool_resource *resource;
    OK(cupool_managed_pool_create(CUPOOL_ATTACH_SINGLE, &resource));
    const CUstream refused[] = {NULL, CU_STREAM_LEGACY, NO_STREAM};
    for (size_t i = 0; i < LENGTH(refused); i++)
        FAILS(cupool_allocate(resource, 1, refused[i], &(void *){0}), INVALID_ARGUMENT, "a stream");
    CHECK(statistic(resource, CUPOOL_RESERVED_BYTES) == 0);
    cupool_resource_destroy(resource);
}

/* No query of the real driver tells how a block is attached. */
SCENARIO(each_hand_out_attaches_to_its_stream)
{
    use_device(0);
    cupool_resource *resource;
    OK(cupool_managed_pool_create(CUPOOL_ATTACH_SINGLE, &resource));
    for (int i = 0; i < 3; i++) {
        CUstream stream = new_stream();
        void *block = take(resource, 3 * MIB, stream);
        CHECK(sim_attached_stream(block) == stream);
        OK(cupool_deallocate(resource, block, 3 * MIB, stream));
    }
    CHECK(statistic(resource, CUPOOL_HITS) == 2);
    cupool_resource_destroy(resource);
}

/* Callbacks that do as they are told. */
static struct {
    cupool_status status;
    void *pointer;
    CUstream stream;
    int frees, destroyed;
} script;

static cupool_status scripted_allocate(void *user, size_t size, CUstream stream, void **pointer)
{
    CHECK(user == &script && size > 0);
    script.stream = stream;
    *pointer = script.pointer;
    return script.status;
}

static cupool_status scripted_free(void *user, void *pointer, size_t size, CUstream stream)
{
    CHECK(user == &script && pointer && size > 0);
    script.stream = stream;
    script.frees += script.status == CUPOOL_OK;
    return script.status;
}

static void scripted_destroy(void *user)
{
    CHECK(user == &script);
    script.destroyed++;
}

static cupool_resource *scripted(void)
{
    cupool_callbacks callbacks = {scripted_allocate,
                                  scripted_free,
                                  scripted_destroy,
                                  &script,
                                  .device = CUPOOL_NO_DEVICE,
                                  .host_accessible = true,
                                  .supports_streams = true,
                                  .alignment = 64,
                                  .description = "two\nlines %s"};
    cupool_resource *resource;
    OK(cupool_callback_resource_create(&callbacks, &resource));
    return resource;
}

SCENARIO(callbacks_need_no_gpu_and_their_faults_are_caught)
{
    cupool_resource *resource = scripted();
    CHECK(strcmp(cupool_resource_description(resource), "two lines %s") == 0);
    void *block;
    FAILS(cupool_allocate(resource, 8, NULL, &block), OUT_OF_MEMORY, "out of memory");
    script.pointer = (void *)65;
    FAILS(cupool_allocate(resource, 8, NULL, &block), WRONG_POINTER, "not aligned");
    CHECK(script.frees == 1);
    script.pointer = (void *)64;
    CHECK(take(resource, 8, CU_STREAM_PER_THREAD) == script.pointer);
    CHECK(script.stream == CU_STREAM_PER_THREAD);
    FAILS(cupool_allocate(resource, 8, NULL, &block), WRONG_POINTER, "which is live");

    script.status = CUPOOL_ERROR_DRIVER;
    FAILS(cupool_deallocate(resource, script.pointer, 8, NULL), DRIVER, "the callback gave");
    CHECK(statistic(resource, CUPOOL_LIVE_COUNT) == 1 && script.frees == 1);
    script.status = CUPOOL_OK;
    cupool_resource_destroy(resource);
    CHECK(script.frees == 2 && script.destroyed == 1);
}

SCENARIO(a_pool_passes_on_its_upstreams_error)
{
    cupool_resource *upstream = scripted();
    cupool_resource *pool;
    OK(cupool_pool_create(upstream, 0, 0, &pool));
    cupool_resource_destroy(upstream);
    script.status = CUPOOL_ERROR_NOT_SUPPORTED;
    FAILS(cupool_allocate(pool, 8, NULL, &(void *){0}), NOT_SUPPORTED, "the callback gave");
    CHECK(script.destroyed == 0);
    cupool_resource_destroy(pool);
    CHECK(script.destroyed == 1);
}

static atomic_bool giving_back;

static cupool_status free_slowly(void *user, void *pointer, size_t size, CUstream stream)
{
    giving_back = true;
    usleep(100000);
    return host_callbacks().deallocate(user, pointer, size, stream);
}

static void *release_idle(void *pool)
{
    OK(cupool_resource_release_idle(pool));
    return NULL;
}

SCENARIO(at_its_limit_a_pool_waits_for_what_another_thread_gives_back)
{
    cupool_callbacks callbacks = host_callbacks();
    callbacks.deallocate = free_slowly;
    cupool_resource *upstream;
    cupool_resource *pool;
    OK(cupool_callback_resource_create(&callbacks, &upstream));
    OK(cupool_pool_create(upstream, 0, 8 * MIB, &pool));
    cupool_resource_destroy(upstream);
    OK(cupool_deallocate(pool, take(pool, 8 * MIB, NO_STREAM), 8 * MIB, NO_STREAM));
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, release_idle, pool));
    while (!giving_back)
        usleep(1000);
    take(pool, 1024, NO_STREAM);
    MUST(pthread_join(thread, NULL));
    cupool_resource_destroy(pool);
}

SCENARIO(without_a_gpu_creation_says_so)
{
    cupool_resource *resource;
    FAILS(cupool_device_pool_create(0, 0, 0, &resource), NO_GPU, "no GPU");
    FAILS(cupool_pinned_pool_create(0, 0, &resource), NO_GPU, "no GPU");
    FAILS(cupool_managed_pool_create(CUPOOL_ATTACH_GLOBAL, &resource), NO_GPU, "no GPU");
    FAILS(cupool_stream_ordered_create(NULL, &resource), NO_GPU, "no GPU");
    FAILS(cupool_get_current_resource(0, &resource), NO_GPU, "no GPU");
    cupool_trim();
    CHECK(cupool_managed_bytes() == 0);
}

SCENARIO(an_old_driver_is_named_as_the_cause)
{
    cupool_resource *resource;
    FAILS(cupool_device_pool_create(0, 0, 0, &resource), NOT_SUPPORTED, "CUDA 12.0");
}

SCENARIO(a_pool_allocates_on_its_own_device)
{
    CUcontext second = use_device(1);
    use_device(0);
    cupool_resource *resource;
    OK(cupool_device_pool_create(1, 0, 0, &resource));
    CUcontext owner;
    MUST(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT,
                               (uintptr_t)take(resource, MIB, NULL)));
    CHECK(owner == second);
    FAILS(cupool_set_current_resource(0, resource), INVALID_ARGUMENT, "not for device 0");
    OK(cupool_set_current_resource(1, resource));
    cupool_resource_destroy(resource);
}
