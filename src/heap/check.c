#include "heap/check.h"

#include "driver/events.h"
#include "driver/library.h"
#include "driver/memory.h"
#include "heap/captures.h"
#include "heap/findings.h"
#include "heap/slabs.h"
#include "os/message.h"

#include <search.h>

/* As a float or an index it is far out of the ordinary, so a read of it tends to show too. */
enum { PATTERN = 0xfb };

#define LARGEST_GUARD (64 * KIB)
/* Poison brings managed pages to the GPU, even those that the program never touched. */
#define MOST_MANAGED_POISON (16 * MIB)
/* At exit, a kernel may never end. */
#define PATIENCE (2 * SECOND)

struct checked {
    struct checked *prev, *next; /* in its context */
    const struct pool *pool;
    uintptr_t address;
    size_t size, span;          /* as asked for, and with the guard */
    size_t intact_from, intact; /* the range that should hold the pattern */
    struct stack *allocated, *freed;
    bool is_freed;
};

static void take_turn(void)
{
    while (heap.check_turn_taken)
        heap_wait();
    heap.check_turn_taken = true;
}

static void end_turn(void)
{
    heap.check_turn_taken = false;
    heap_notify();
}

static int compare_ranges(const void *left, const void *right)
{
    const struct checked *a = left;
    const struct checked *b = right;
    return a->address + a->span <= b->address ? -1 : b->address + b->span <= a->address;
}

static struct checked *overlapping(uintptr_t address, size_t size)
{
    struct checked **node =
        tfind(&(struct checked){.address = address, .span = size}, &heap.checked, compare_ranges);
    return node ? *node : NULL;
}

static struct checked *record_at(uintptr_t address)
{
    struct checked *record = overlapping(address, 1);
    return record && record->address == address ? record : NULL;
}

static void drop(struct checked *record)
{
    tdelete(record, &heap.checked, compare_ranges);
    DL_DELETE(record->pool->context->checked, record);
    free(record);
}

/* Silence must mean that nothing was wrong. */
static void note_result(struct context *context, CUresult result)
{
    if (result == CUDA_SUCCESS || context->scan_failed || result == CUDA_ERROR_DEINITIALIZED)
        return;
    context->scan_failed = true;
    message("CUPOOL_CHECK got %s on device %d, so some blocks there go unchecked",
            driver_error_name(result), context->device->ordinal);
}

/* May unlock. */
static bool can_scan(const struct pool *pool)
{
    struct context *context = pool->context;
    if (pool->kind == KIND_PINNED)
        return true;
    if (!context->scanner_tried && !context->green && captures_unlock_to_wait()) {
        CUresult result = driver_open_scanner(context->handle, &context->scanner);
        captures_lock_after_wait();
        note_result(context, result);
        context->scanner_tried = true;
    }
    return context->scanner.kernel &&
           (pool->kind == KIND_DEVICE || context->scanner.reaches_managed);
}

/* May unlock. */
static void paint(struct checked *record, size_t from, size_t size)
{
    const struct pool *pool = record->pool;
    struct context *context = pool->context;
    record->intact = 0;
    if (!can_scan(pool))
        return;
    CUresult result = CUDA_SUCCESS;
    heap_unlock();
    if (pool->kind == KIND_PINNED)
        memset((char *)record->address + from, PATTERN, size);
    else
        result = driver_fill(context->handle, &context->scanner.stream, record->address + from,
                             PATTERN, size);
    heap_lock();
    note_result(context, result);
    record->intact_from = from;
    record->intact = result == CUDA_SUCCESS ? size : 0;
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

static void report(const struct checked *record, enum bug bug, size_t offset, const char *when)
{
    struct subject subject = {record->pool->account, record->pool, record->address, record->size};
    findings_report(&(struct finding){bug, subject, offset, record->allocated, record->freed},
                    when);
}

/* A damaged range is reported once. May unlock. */
static void inspect(struct checked *record, const char *when)
{
    if (record->intact == 0)
        return;
    struct context *context = record->pool->context;
    uintptr_t start = record->address + record->intact_from;
    size_t offset;
    CUresult result = CUDA_SUCCESS;
    heap_unlock();
    if (record->pool->kind == KIND_PINNED)
        offset = scan_on_host((const unsigned char *)start, record->intact);
    else
        result = driver_scan(context->handle, &context->scanner, start, record->intact, PATTERN,
                             &offset);
    heap_lock();
    note_result(context, result);
    if (offset == record->intact)
        return;
    record->intact = 0;
    report(record, record->is_freed ? BUG_WRITE_AFTER_FREE : BUG_OVERRUN,
           record->intact_from + offset, when);
}

/* A live record there, or one of another pool, is of memory that the driver has taken back out of
 * cupool's sight. May unlock. */
static void retire_records(const struct block *block, size_t size, const char *when)
{
    for (struct checked *old; (old = overlapping(block->address, size));) {
        if (old->is_freed && old->pool == block->pool)
            inspect(old, when);
        drop(old);
    }
}

void check_allocation(const struct block *block)
{
    if (!is_checked(block->pool))
        return;
    size_t size = size_asked(block);
    size_t span = smaller(size_of(block), size + LARGEST_GUARD);
    take_turn();
    retire_records(block, size_of(block), "when the memory was reused");
    struct checked *record = malloc(sizeof *record);
    if (record)
        *record = (struct checked){.pool = block->pool,
                                   .address = block->address,
                                   .size = size,
                                   .span = span,
                                   .allocated = stacks_current()};
    if (record && tsearch(record, &heap.checked, compare_ranges)) {
        DL_APPEND(block->pool->context->checked, record);
        paint(record, size, span - size);
    } else {
        free(record);
    }
    end_turn();
}

void check_guard(const struct block *block)
{
    if (!is_checked(block->pool))
        return;
    take_turn();
    struct checked *record = record_at(block->address);
    if (record) {
        inspect(record, "at its free");
        /* The free may yet give the memory to the driver. */
        record->intact = 0;
        record->is_freed = true;
        record->freed = stacks_current();
    }
    end_turn();
}

void check_poison(const struct block *block)
{
    /* Another process may still be reading an exported block, or pages from before a fork. */
    if (!is_checked(block->pool) || block->single_use ||
        (block->role == PIECE && !slabs_may_reuse(block)))
        return;
    take_turn();
    struct checked *record = record_at(block->address);
    if (record)
        paint(record, 0,
              smaller(record->size,
                      block->pool->kind == KIND_MANAGED ? MOST_MANAGED_POISON : SIZE_MAX));
    end_turn();
}

void check_refused_free(uintptr_t address, enum kind kind)
{
    take_turn();
    const struct checked *record = record_at(address);
    if (record && record->is_freed && (record->pool->kind == KIND_PINNED) == (kind == KIND_PINNED))
        report(record, BUG_DOUBLE_FREE, 0, "at the second free");
    end_turn();
}

void check_release(const struct block *block)
{
    if (!is_checked(block->pool))
        return;
    take_turn();
    retire_records(block, size_of(block), "when the memory went back to the driver");
    end_turn();
}

/* May unlock. */
static void let_work_finish(const struct context *context)
{
    if (!captures_unlock_to_wait())
        return;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + PATIENCE;
    while (driver_can_poll() && driver_activity(context->handle) == ACTIVITY_BUSY &&
           read_clock(CLOCK_MONOTONIC) < deadline)
        continue;
    captures_lock_after_wait();
}

void check_context(struct context *context)
{
    if (!context->checked)
        return;
    let_work_finish(context);
    take_turn();
    struct checked *record;
    DL_FOREACH (context->checked, record)
        inspect(record, heap.exiting ? "at exit" : "at its context's teardown");
    end_turn();
}

void check_forget(struct context *context)
{
    struct checked *record;
    struct checked *following;
    DL_FOREACH_SAFE (context->checked, record, following)
        drop(record);
}
