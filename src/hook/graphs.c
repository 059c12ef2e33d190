/* The hooks that follow the memory of graphs' allocation nodes, which stays the driver's. */
#include "driver/locations.h"
#include "external/graph_memory.h"
#include "gpu/barriers.h"
#include "gpu/launches.h"
#include "heap/retry.h"
#include "hook/call_time.h"
#include "hook/hook.h"
#include "hook/watch.h"

/* Makes a call that may change that memory. */
#define THEN_READ_IF(condition, call)                               \
    ({                                                              \
        bool reads = (condition);                                   \
        uint64_t began_at = reads ? graph_memory_call_begins() : 0; \
        CUresult result_of_call = (call);                           \
        if (reads)                                                  \
            graph_memory_call_ends(began_at);                       \
        result_of_call;                                             \
    })
#define THEN_READ(call) THEN_READ_IF(graph_memory_is_watched, call)

/* It is a launch like those of rules.c. */
static CUresult launch(CUresult (*real)(CUgraphExec, CUstream), CUgraphExec graph, CUstream stream)
{
    barriers_note_work(stream);
    launch_begin();
    CUresult result = WITH_IDLE_MEMORY(real(graph, stream));
    launch_end();
    return result;
}

HOOK(cuGraphLaunch, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    return WATCHED(HOOK_cuGraphLaunch,
                   THEN_READ_IF(graph_memory_follows_launch(), launch(real, graph, stream)));
}

HOOK(cuGraphLaunch_ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    return WATCHED(HOOK_cuGraphLaunch_ptsz,
                   THEN_READ_IF(graph_memory_follows_launch(), launch(real, graph, stream)));
}

HOOK(cuGraphUpload, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    return WATCHED(HOOK_cuGraphUpload, THEN_READ(WITH_IDLE_MEMORY(real(graph, stream))));
}

HOOK(cuGraphUpload_ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    return WATCHED(HOOK_cuGraphUpload_ptsz, THEN_READ(WITH_IDLE_MEMORY(real(graph, stream))));
}

/* These two may upload the graph. */
HOOK(cuGraphInstantiateWithParams, (CUgraphExec * out, CUgraph graph, void *parameters),
     (out, graph, parameters))
{
    return WATCHED(HOOK_cuGraphInstantiateWithParams,
                   THEN_READ(WITH_IDLE_MEMORY(real(out, graph, parameters))));
}

HOOK(cuGraphInstantiateWithParams_ptsz, (CUgraphExec * out, CUgraph graph, void *parameters),
     (out, graph, parameters))
{
    return WATCHED(HOOK_cuGraphInstantiateWithParams_ptsz,
                   THEN_READ(WITH_IDLE_MEMORY(real(out, graph, parameters))));
}

HOOK(cuDeviceGraphMemTrim, (CUdevice device), (device))
{
    if (!graph_memory_is_watched)
        return TIMED(real(device));
    uint64_t began_at = graph_memory_trim_begins();
    CUresult result = TIMED(real(device));
    graph_memory_trim_ends(began_at);
    return result;
}

HOOK(cuGraphAddMemAllocNode,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *dependencies, size_t count,
      CUDA_MEM_ALLOC_NODE_PARAMS *node),
     (out, graph, dependencies, count, node))
{
    CUresult result = WATCHED(HOOK_cuGraphAddMemAllocNode,
                              WITH_IDLE_MEMORY(real(out, graph, dependencies, count, node)));
    if (result == CUDA_SUCCESS)
        graph_memory_note_node(location_device(&node->poolProps.location));
    return result;
}

/* The start of CUgraphNodeParams, which is newer than the oldest supported cuda.h. */
struct any_node {
    CUgraphNodeType type;
    int reserved[3];
    CUmemPoolProps memory; /* if it is an allocation */
};

static CUresult note_any_node(const struct any_node *node, CUresult result)
{
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        graph_memory_note_node(location_device(&node->memory.location));
    return result;
}

HOOK(cuGraphAddNode,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *dependencies, size_t count,
      struct any_node *node),
     (out, graph, dependencies, count, node))
{
    return note_any_node(node,
                         WATCHED(HOOK_cuGraphAddNode,
                                 WITH_IDLE_MEMORY(real(out, graph, dependencies, count, node))));
}

HOOK(cuGraphAddNode_v2,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *dependencies, const void *edges,
      size_t count, struct any_node *node),
     (out, graph, dependencies, edges, count, node))
{
    return note_any_node(
        node, WATCHED(HOOK_cuGraphAddNode_v2,
                      WITH_IDLE_MEMORY(real(out, graph, dependencies, edges, count, node))));
}

HOOK(cuGraphAddNode_v3,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *dependencies, const void *edges,
      size_t count, struct any_node *node),
     (out, graph, dependencies, edges, count, node))
{
    return note_any_node(
        node, WATCHED(HOOK_cuGraphAddNode_v3,
                      WITH_IDLE_MEMORY(real(out, graph, dependencies, edges, count, node))));
}
