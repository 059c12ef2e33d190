#include "driver/arrays.h"

#include "driver/context.h"
#include "driver/entries.h"
#include "driver/memory.h"

static const struct {
    CUarray_format format;
    size_t bytes;
} formats[8] = {{CU_AD_FORMAT_UNSIGNED_INT8, 1},  {CU_AD_FORMAT_UNSIGNED_INT16, 2},
                {CU_AD_FORMAT_UNSIGNED_INT32, 4}, {CU_AD_FORMAT_SIGNED_INT8, 1},
                {CU_AD_FORMAT_SIGNED_INT16, 2},   {CU_AD_FORMAT_SIGNED_INT32, 4},
                {CU_AD_FORMAT_HALF, 2},           {CU_AD_FORMAT_FLOAT, 4}};

_Static_assert((CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP |
                CUDA_ARRAY3D_TEXTURE_GATHER) == 15,
               "these are the flags that a shape has room for");

static CUDA_ARRAY3D_DESCRIPTOR descriptor_of(union array_shape shape)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){shape.width,
                                     shape.height,
                                     shape.depth,
                                     formats[shape.format].format,
                                     1U << shape.channels_log2,
                                     shape.flags};
}

union array_shape array_shape_of(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned levels)
{
    unsigned format = 0;
    while (format < 7 && formats[format].format != descriptor->Format)
        format++;
    union array_shape shape = {.width = descriptor->Width & 0x3ffff,
                               .height = descriptor->Height & 0x1ffff,
                               .depth = descriptor->Depth & 0x7fff,
                               .format = format & 7,
                               .channels_log2 = descriptor->NumChannels / 2 & 3,
                               .flags = descriptor->Flags & 15,
                               .levels = levels & 31};
    /* Whatever didn't fit has changed on the way. */
    CUDA_ARRAY3D_DESCRIPTOR kept = descriptor_of(shape);
    bool fits = kept.Width == descriptor->Width && kept.Height == descriptor->Height &&
                kept.Depth == descriptor->Depth && kept.Format == descriptor->Format &&
                kept.NumChannels == descriptor->NumChannels && kept.Flags == descriptor->Flags &&
                shape.levels == levels;
    return fits && shape.width > 0 ? shape : (union array_shape){.word = 0};
}

/* Up to a multiple of `tile`, or of a smaller power of two from `least` on if that holds it. */
static size_t padded(size_t length, size_t least, size_t tile)
{
    while (tile > least && tile / 2 >= length)
        tile /= 2;
    return round_up(larger(length, 1), tile);
}

/* Measured: the driver pads a row to 64 bytes, and a picture to tiles of 128 rows, or a volume to
 * tiles of 8 rows by 16 slices. */
static size_t level_size(const CUDA_ARRAY3D_DESCRIPTOR *array, size_t element_bits, unsigned level)
{
    bool is_volume =
        array->Depth > 0 && !(array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP));
    size_t row = padded((array->Width >> level) * element_bits / 8, 64, 64);
    size_t rows = padded(array->Height >> level, array->Height > 0 ? 8 : 1, is_volume ? 8 : 128);
    return row * rows *
           (is_volume ? padded(array->Depth >> level, 1, 16) : larger(array->Depth, 1));
}

static size_t size_of(const CUDA_ARRAY3D_DESCRIPTOR *array, size_t element_bits, unsigned levels)
{
    size_t size = level_size(array, element_bits, 0);
    for (unsigned level = 1; level < levels; level++)
        size += level_size(array, element_bits, level);
    /* Measured: small ones share chunks, in steps of up to 64 KiB. Half a step stands in for that,
     * and unlike rounding keeps the sizes apart, which is how idle arrays are found. */
    return size > DRIVER_CHUNK / 2 ? round_up(size, DRIVER_CHUNK) : size + 32 * KIB;
}

size_t array_size_of(union array_shape shape)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptor_of(shape);
    return size_of(&descriptor, 8 * formats[shape.format].bytes << shape.channels_log2,
                   shape.levels);
}

/* For all of an element's channels together, or 0 if the format is unknown. */
static size_t element_bits_of(const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    /* By number, since the oldest supported cuda.h lacks many of the names. */
    // clang-format off
    static const unsigned char bits[] = {
        [0x50] = 32,                                            /* UNORM_INT_101010_2 */
        [0x51] = 16, 32,                                        /* packed YUV */
        [0x53] = 12, 24, 16, 32, 24, 48,                        /* semi-planar YUV */
        [0x59] = 12, 24, 16, 32, 24, 48,                        /* planar YUV */
        [0x91] = 4, 4, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 8, 8,      /* BC1 to BC7 */
        [0x9f] = 24,                                            /* P010 */
        [0xa1] = 24, 16, 32, 32, 16, 32, 32, 32, 32,            /* P016 to Y410 */
        [0xb0] = 12, 64, 24, 48, 24, 48,                        /* NV12 to YUV444 */
        [0xc0] = 8, 16, 32, 16, 32, 64, 8, 16, 32, 16, 32, 64,  /* UNORM and SNORM */
    };
    // clang-format on
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].format == array->Format)
            return 8 * formats[i].bytes * array->NumChannels;
    return (size_t)array->Format < sizeof bits ? bits[array->Format] : 0;
}

size_t array_size_for(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned levels)
{
    size_t bits = element_bits_of(descriptor);
    if (bits == 0 || descriptor->Width == 0 ||
        descriptor->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    /* The driver makes no more levels than it takes to reach a single element. */
    size_t longest = larger(descriptor->Width, larger(descriptor->Height, descriptor->Depth));
    unsigned most_levels = 64 - (unsigned)__builtin_clzll(longest);
    return size_of(descriptor, bits, (unsigned)smaller(levels, most_levels));
}

CUresult driver_create_array(union array_shape shape, uintptr_t *handle)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptor_of(shape);
    CUarray plain = NULL;
    CUmipmappedArray mipmapped = NULL;
    CUresult result = shape.levels > 0
                          ? REAL(cuMipmappedArrayCreate)(&mipmapped, &descriptor, shape.levels)
                          : REAL(cuArray3DCreate_v2)(&plain, &descriptor);
    *handle = shape.levels > 0 ? (uintptr_t)mipmapped : (uintptr_t)plain;
    return result;
}

CUresult driver_destroy_array(bool is_mipmapped, uintptr_t handle)
{
    return is_mipmapped ? REAL(cuMipmappedArrayDestroy)((CUmipmappedArray)handle)
                        : REAL(cuArrayDestroy)((CUarray)handle);
}

void driver_release_array(CUcontext owner, union array_shape shape, uintptr_t handle)
{
    struct visit visit = driver_visit(owner);
    driver_destroy_array(shape.levels > 0, handle);
    driver_leave(visit);
}
