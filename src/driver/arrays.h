/* CUDA arrays, plain and mipmapped. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* All that an array was created with, in one word. Arrays of one shape can stand in for each other.
 */
union array_shape {
    struct {
        uint64_t width : 18, height : 17, depth : 15;
        uint64_t format : 3, channels_log2 : 2, flags : 4;
        uint64_t levels : 5; /* 0 unless it is mipmapped */
    };
    uint64_t word; /* 0 for memory that is no array */
};

/* Gives zeros for an array that is the driver's to serve: one that is sparse, has deferred mapping,
 * is for graphics or video, has a packed or compressed format, or can't exist. */
union array_shape array_shape_of(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned levels);

/* About what it takes of the card. The driver tells that only of arrays with deferred mapping. */
size_t array_size_of(union array_shape shape);

/* The same for any array. 0 if its format is unknown, or if its memory is cuMemCreate's, as a
 * sparse array's is. */
size_t array_size_for(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned levels);

/* These act for the program, as driver_allocate() and driver_free() do. */
CUresult driver_create_array(union array_shape shape, uintptr_t *handle);
CUresult driver_destroy_array(bool is_mipmapped, uintptr_t handle);

/* Acts for cupool, as driver_release() does. */
void driver_release_array(CUcontext owner, union array_shape shape, uintptr_t handle);
