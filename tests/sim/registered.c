/* Simulated registration of the program's own host memory. */
#include "sim/sim.h"

struct registration {
    struct registration *next;
    struct mapping mapping;
    struct allocation allocation;
};

static struct registration *registrations;

static struct registration *registration_around(uintptr_t address)
{
    struct registration *each;
    LL_FOREACH (registrations, each)
        if (address - each->mapping.address < each->mapping.size)
            break;
    return each;
}

struct allocation *registered_find(uintptr_t address)
{
    struct registration *found = registration_around(address);
    return found ? &found->allocation : NULL;
}

static void drop(struct registration *registration)
{
    sim_counts.registered_bytes -= registration->mapping.size;
    LL_DELETE(registrations, registration);
    free(registration);
}

void registered_release_context(CUcontext context)
{
    struct registration *each;
    struct registration *following;
    LL_FOREACH_SAFE (registrations, each, following)
        if (each->mapping.context == context)
            drop(each);
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags)
{
    ENTER(NEED_CONTEXT);
    TRY(capture_forbid_unsafe_call());
    uintptr_t address = (uintptr_t)pointer;
    if (registered_find(address))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    REQUIRE(!card_find(address, 1));
    struct registration *added = malloc(sizeof *added);
    *added = (struct registration){
        .mapping = {.address = address,
                    .size = size,
                    .context = sim_current(),
                    .device = sim_current()->device,
                    .kind = KIND_PINNED,
                    .flags = flags},
        .allocation = {.mapping = &added->mapping, .address = address, .size = size}};
    LL_PREPEND(registrations, added);
    sim_counts.registered_bytes += size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER(NEED_CONTEXT);
    TRY(capture_forbid_unsafe_call());
    struct registration *found = registration_around((uintptr_t)pointer);
    REQUIRE(found || !card_find((uintptr_t)pointer, 1));
    if (!found || found->mapping.address != (uintptr_t)pointer)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    TRY(wait_for_users(found->mapping));
    drop(found);
    return CUDA_SUCCESS;
}
