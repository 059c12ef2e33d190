/* Simulated graphs, which know only their allocation nodes. An upload or a launch reserves memory
 * for those, which stays until a trim. Their addresses lead to no memory. */
#include "sim/sim.h"

struct CUgraph_st {
    uint64_t number;
};

struct CUgraphNode_st {
    CUgraphNode next;
    uint64_t graph;
    int device;
    uintptr_t address;
    size_t size;
    bool has_free_node, is_allocated;
};

static CUgraphNode nodes;
static size_t reserved[MAX_DEVICES];

uint64_t graph_new_number(void)
{
    static uint64_t last;
    return ++last;
}

CUgraph graph_numbered(uint64_t number)
{
    CUgraph graph = malloc(sizeof *graph);
    graph->number = number;
    return graph;
}

uintptr_t graph_add_allocation(uint64_t graph, int device, size_t size)
{
    CUgraphNode node = malloc(sizeof *node);
    *node = (struct CUgraphNode_st){.graph = graph,
                                    .device = device,
                                    .address = nodes ? nodes->address + 512 : CHUNK,
                                    .size = round_up(size, CHUNK)};
    LL_PREPEND(nodes, node);
    return node->address;
}

bool graph_free(uint64_t graph, uintptr_t address)
{
    CUgraphNode node;
    LL_SEARCH_SCALAR(nodes, node, address, address);
    if (!node || (graph ? node->graph != graph || node->has_free_node : !node->is_allocated))
        return false;
    node->has_free_node = graph != 0;
    node->is_allocated = false;
    return true;
}

/* What is allocated on the device, together with what this graph needs. */
static size_t needed(int device, uint64_t graph)
{
    size_t bytes = 0;
    for (CUgraphNode node = nodes; node; node = node->next)
        if (node->device == device && (node->is_allocated || node->graph == graph))
            bytes += node->size;
    return bytes;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER(NEED_INIT);
    REQUIRE(graph && flags == 0);
    *graph = graph_numbered(graph_new_number());
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    ENTER(NEED_INIT);
    REQUIRE(out && graph && (dependencies || count == 0) && parameters &&
            (unsigned)parameters->poolProps.location.id < (unsigned)sim_device_count);
    parameters->dptr = graph_add_allocation(graph->number, parameters->poolProps.location.id,
                                            parameters->bytesize);
    *out = nodes;
    return CUDA_SUCCESS;
}

CUresult add_node(CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies,
                  const void *edges, size_t count, struct node_parameters *parameters)
{
    REQUIRE(!edges && parameters);
    if (parameters->type == CU_GRAPH_NODE_TYPE_EMPTY)
        return CUDA_SUCCESS;
    REQUIRE(parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    return cuGraphAddMemAllocNode(out, graph, dependencies, count, &parameters->allocation);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies,
                               size_t count, CUdeviceptr address)
{
    ENTER(NEED_INIT);
    REQUIRE(out && graph && (dependencies || count == 0) && graph_free(graph->number, address));
    *out = nodes;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(out && graph && flags == 0);
    *out = (CUgraphExec)graph_numbered(graph->number);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *out, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    REQUIRE(parameters);
    TRY(cuGraphInstantiateWithFlags(out, graph, 0));
    return parameters->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD
               ? cuGraphUpload(*out, parameters->hUploadStream)
               : CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph)
{
    return cuGraphDestroy((CUgraph)graph);
}

static CUresult upload(CUgraphExec executable, bool runs)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(executable);
    uint64_t graph = ((CUgraph)executable)->number;
    for (int device = 0; device < sim_device_count; device++) {
        size_t more = excess(needed(device, graph), reserved[device]);
        TRY(card_take(device, more));
        reserved[device] += more;
    }
    for (CUgraphNode node = nodes; runs && node; node = node->next)
        node->is_allocated |= node->graph == graph && !node->has_free_node;
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec graph, CUstream stream)
{
    (void)stream;
    return upload(graph, false);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
    (void)stream;
    return upload(graph, true);
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER(NEED_INIT);
    if ((unsigned)device >= (unsigned)sim_device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    card_give(device, reserved[device] - needed(device, 0));
    reserved[device] = needed(device, 0);
    return CUDA_SUCCESS;
}

/* It is as strict about captures as a pool's attributes were measured to be. */
CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER(NEED_INIT);
    TRY(capture_forbid_unsafe_call());
    if ((unsigned)device >= (unsigned)sim_device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    if (attribute != CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)
        sim_die("this attribute of graph memory isn't simulated");
    sim_counts.graph_memory_queries++;
    *(cuuint64_t *)value = reserved[device];
    return CUDA_SUCCESS;
}
