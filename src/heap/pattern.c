#include "heap/pattern.h"

#include "driver/library.h"
#include "driver/memory.h"
#include "heap/captures.h"
#include "os/message.h"

/* As a float or an index it is far out of the ordinary, so a read of it tends to show too. */
enum { PATTERN = 0xfb };

static bool give_up(struct context *context, const char *cause)
{
    if (!context->has_unchecked)
        message("CUPOOL_CHECK leaves some blocks on device %d unchecked: %s",
                context->device->ordinal, cause);
    context->has_unchecked = true;
    return false;
}

static bool has_succeeded(struct context *context, CUresult result)
{
    return result == CUDA_SUCCESS ||
           (result != CUDA_ERROR_DEINITIALIZED && give_up(context, driver_error_name(result)));
}

/* May unlock. */
static bool can_scan(const struct pool *pool)
{
    struct context *context = pool->context;
    if (context->green)
        return give_up(context, "they are a green context's");
    if (pool->kind == KIND_PINNED)
        return true;
    if (!context->scanner_tried) {
        if (!captures_unlock_to_wait())
            return give_up(context, "its kernel can't be loaded during a capture");
        CUresult result = driver_open_scanner(context->handle, &context->scanner);
        captures_lock_after_wait();
        context->scanner_tried = true;
        has_succeeded(context, result);
    }
    return context->scanner.kernel &&
           (pool->kind == KIND_DEVICE || context->scanner.reaches_managed ||
            give_up(context, "it can't read managed memory while the CPU may"));
}

/* A thread that was cancelled in the driver would take the turn with it. */
static int unlock(void)
{
    int cancelling;
    heap_unlock();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    return cancelling;
}

static void lock_again(int cancelling)
{
    pthread_setcancelstate(cancelling, NULL);
    heap_lock();
}

bool pattern_write(const struct pool *pool, struct range range)
{
    if (!can_scan(pool))
        return false;
    struct context *context = pool->context;
    size_t size = range.end - range.start;
    CUresult result = CUDA_SUCCESS;
    int cancelling = unlock();
    if (pool->kind == KIND_PINNED)
        memset((void *)range.start, PATTERN, size);
    else
        result = driver_fill(context->handle, &context->scanner.stream, range.start, PATTERN, size);
    lock_again(cancelling);
    return has_succeeded(context, result);
}

static size_t scan_on_host(const unsigned char *bytes, size_t size)
{
    if (bytes[0] == PATTERN && memcmp(bytes, bytes + 1, size - 1) == 0)
        return size;
    size_t offset = 0;
    while (offset < size && bytes[offset] == PATTERN)
        offset++;
    return offset;
}

uintptr_t pattern_find_damage(const struct pool *pool, struct range range)
{
    struct context *context = pool->context;
    size_t size = range.end - range.start;
    size_t offset;
    CUresult result = CUDA_SUCCESS;
    int cancelling = unlock();
    if (pool->kind == KIND_PINNED)
        offset = scan_on_host((const unsigned char *)range.start, size);
    else
        result =
            driver_scan(context->handle, &context->scanner, range.start, size, PATTERN, &offset);
    lock_again(cancelling);
    has_succeeded(context, result);
    return range.start + offset;
}
