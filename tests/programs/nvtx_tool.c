/* A profiler's NVTX injection library, written against NVIDIA's headers. It prints each range. As
 * real ones may, it calls CUDA from inside, and leaves errno and dlerror set. test_nvtx.py builds
 * it. */
#if __has_include(<nvtx3/nvToolsExt.h>)

#define NVTX_NO_IMPL
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(fact) ((fact) ? (void)0 : (fprintf(stderr, "not so: %s\n", #fact), abort()))

static char own_domain;

/* Its hook takes the heap's lock, and so would hang if the caller held that. */
static void call_cuda(void)
{
    size_t free_bytes;
    size_t total;
    cuMemGetInfo(&free_bytes, &total);
    errno = EDOM;
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    fprintf(stderr, "domain %s\n", name);
    return (nvtxDomainHandle_t)&own_domain;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    REQUIRE(domain == (nvtxDomainHandle_t)&own_domain);
    REQUIRE(event->version == NVTX_VERSION && event->size == NVTX_EVENT_ATTRIB_STRUCT_SIZE);
    REQUIRE(event->colorType == NVTX_COLOR_UNKNOWN && event->payloadType == NVTX_PAYLOAD_UNKNOWN);
    REQUIRE(event->messageType == NVTX_MESSAGE_TYPE_ASCII);
    fprintf(stderr, "begin %s\n", event->message.ascii);
    call_cuda();
    return 0;
}

static int pop(nvtxDomainHandle_t domain)
{
    REQUIRE(domain == (nvtxDomainHandle_t)&own_domain);
    fputs("end\n", stderr);
    call_cuda();
    return 0;
}

static NvtxFunctionTable table_of(const NvtxExportTableCallbacks *callbacks,
                                  NvtxCallbackModule module, unsigned slots)
{
    NvtxFunctionTable table;
    unsigned size;
    REQUIRE(callbacks->GetModuleFunctionTable(module, &table, &size) && size >= slots);
    for (unsigned slot = 1; slot < slots; slot++)
        *table[slot] = abort;
    return table;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    REQUIRE(!dlopen("a plug-in that isn't there", RTLD_LAZY));

    const NvtxExportTableVersionInfo *version = export_table(NVTX_ETID_VERSIONINFO);
    REQUIRE(version->struct_size == sizeof *version && version->version == NVTX_VERSION);
    version->SetInjectionNvtxVersion(NVTX_VERSION);
    REQUIRE(!export_table(NVTX_ETID_RESERVED0));

    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    REQUIRE(callbacks->struct_size == sizeof *callbacks);
    REQUIRE(!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_INVALID, NULL, NULL));
    NvtxFunctionTable table = table_of(callbacks, NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_SIZE);
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    table_of(callbacks, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_SIZE);
    table_of(callbacks, NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_SIZE);
    table_of(callbacks, NVTX_CB_MODULE_OPENCL, NVTX_CBID_OPENCL_SIZE);
    table_of(callbacks, NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_SIZE);
    table_of(callbacks, NVTX_CB_MODULE_SYNC, NVTX_CBID_SYNC_SIZE);
    return !getenv("TOOL_DECLINES");
}

#endif
