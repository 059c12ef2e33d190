/* Driver functions whose signature differs between the CUDA 12 and 13 headers, pinned to one
 * version that every driver exports. */
#pragma once

#include <cuda.h>

CUresult create_context(CUcontext *context, unsigned flags,
                        CUdevice device) __asm__("cuCtxCreate_v2");
CUresult advise(CUdeviceptr address, size_t size, CUmem_advise advice,
                CUdevice device) __asm__("cuMemAdvise");
CUresult prefetch(CUdeviceptr address, size_t size, CUdevice device,
                  CUstream stream) __asm__("cuMemPrefetchAsync");
CUresult get_address_v1(const char *name, void **function, int version,
                        cuuint64_t flags) __asm__("cuGetProcAddress");

/* CUgraphNodeParams, from CUDA 12.2, for the types of node that the tests add. */
struct node_parameters {
    CUgraphNodeType type;
    int reserved[3];
    union {
        long long room[30];
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    };
};

CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                  const void *edges, size_t count,
                  struct node_parameters *parameters) __asm__("cuGraphAddNode_v2");

/* CU_POINTER_ATTRIBUTE_MAPPING_SIZE: the size of what the driver has mapped around a pointer. */
#define ATTRIBUTE_MAPPING_SIZE ((CUpointer_attribute)18)
