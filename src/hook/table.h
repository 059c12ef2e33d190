/* Every driver function that cupool intercepts, under its exported name. The library's exports,
 * dlsym and cuGetProcAddress all come from this one list.
 *
 * A TYPED hook is written out, in the file for its subject. A RULED one hands its arguments
 * to a rule in rules.c, which serves every version and variant of a call alike. A name that ends
 * in _ptsz or _ptds is the twin for programs built with per-thread default streams.
 *
 * Every other function of the driver is in harmless.txt, and .ci/entry_points.py checks both lists
 * against the newest cuda.h.
 *
 * cuda.h defines many of these names as macros, so a row may only paste or quote its name. */
#pragma once

// clang-format off
#define HOOKS(TYPED, RULED) \
    TYPED(cuInit) \
    TYPED(cuGetProcAddress) \
    TYPED(cuGetProcAddress_v2) \
    \
    /* Allocation */ \
    TYPED(cuMemAlloc_v2) \
    TYPED(cuMemAllocPitch_v2) \
    TYPED(cuMemAllocManaged) \
    TYPED(cuMemAllocHost_v2) \
    TYPED(cuMemHostAlloc) \
    TYPED(cuMemFree_v2) \
    TYPED(cuMemFreeHost) \
    TYPED(cuMemHostRegister) \
    TYPED(cuMemHostRegister_v2) \
    TYPED(cuMemHostUnregister) \
    TYPED(cuArrayCreate_v2) \
    TYPED(cuArray3DCreate_v2) \
    TYPED(cuArrayDestroy) \
    TYPED(cuMipmappedArrayCreate) \
    TYPED(cuMipmappedArrayDestroy) \
    \
    /* Stream-ordered allocation */ \
    TYPED(cuMemAllocAsync) \
    TYPED(cuMemAllocAsync_ptsz) \
    TYPED(cuMemAllocFromPoolAsync) \
    TYPED(cuMemAllocFromPoolAsync_ptsz) \
    TYPED(cuMemFreeAsync) \
    TYPED(cuMemFreeAsync_ptsz) \
    TYPED(cuMemPoolGetAttribute) \
    TYPED(cuMemPoolSetAttribute) \
    TYPED(cuMemPoolCreate) \
    TYPED(cuMemPoolDestroy) \
    TYPED(cuMemGetDefaultMemPool) \
    TYPED(cuMemGetMemPool) \
    \
    /* Memory that the program maps for itself */ \
    TYPED(cuMemCreate) \
    TYPED(cuMemImportFromShareableHandle) \
    TYPED(cuMemRetainAllocationHandle) \
    TYPED(cuMemMap) \
    TYPED(cuMemSetAccess) \
    TYPED(cuMemUnmap) \
    TYPED(cuMemRelease) \
    \
    /* Graphs, whose allocation nodes have memory of their own */ \
    TYPED(cuGraphLaunch) \
    TYPED(cuGraphLaunch_ptsz) \
    TYPED(cuGraphInstantiateWithParams) \
    TYPED(cuGraphInstantiateWithParams_ptsz) \
    TYPED(cuGraphUpload) \
    TYPED(cuGraphUpload_ptsz) \
    TYPED(cuDeviceGraphMemTrim) \
    TYPED(cuGraphAddMemAllocNode) \
    TYPED(cuGraphAddNode) \
    TYPED(cuGraphAddNode_v2) \
    TYPED(cuGraphAddNode_v3) \
    \
    /* Questions about memory */ \
    TYPED(cuMemGetInfo_v2) \
    TYPED(cuMemGetAddressRange_v2) \
    TYPED(cuIpcGetMemHandle) \
    TYPED(cuIpcOpenMemHandle) \
    TYPED(cuIpcOpenMemHandle_v2) \
    TYPED(cuIpcCloseMemHandle) \
    TYPED(cuPointerGetAttribute) \
    TYPED(cuPointerGetAttributes) \
    RULED(cuMemHostGetFlags, reads_second) \
    RULED(cuMemHostGetDevicePointer_v2, reads_second) \
    \
    /* State that sticks to a block */ \
    RULED(cuMemGetHandleForAddressRange, alters_second) \
    RULED(cuPointerSetAttribute, alters_third) \
    RULED(cuMemAdvise, alters_first) \
    RULED(cuMemAdvise_v2, alters_first) \
    RULED(cuMemPrefetchAsync, alters_first) \
    RULED(cuMemPrefetchAsync_ptsz, alters_first) \
    RULED(cuMemPrefetchAsync_v2, alters_first) \
    RULED(cuMemPrefetchAsync_v2_ptsz, alters_first) \
    RULED(cuMemPrefetchBatchAsync, alters_batch) \
    RULED(cuMemPrefetchBatchAsync_ptsz, alters_batch) \
    RULED(cuMemDiscardBatchAsync, alters_batch) \
    RULED(cuMemDiscardBatchAsync_ptsz, alters_batch) \
    RULED(cuMemDiscardAndPrefetchBatchAsync, alters_batch) \
    RULED(cuMemDiscardAndPrefetchBatchAsync_ptsz, alters_batch) \
    RULED(cuStreamAttachMemAsync, attaches) \
    RULED(cuStreamAttachMemAsync_ptsz, attaches) \
    \
    /* Contexts */ \
    RULED(cuCtxCreate_v2, creates_context) \
    RULED(cuCtxCreate_v3, creates_context) \
    RULED(cuCtxCreate_v4, creates_context) \
    RULED(cuCtxDestroy, destroys_context) \
    RULED(cuCtxDestroy_v2, destroys_context) \
    RULED(cuCtxDetach, destroys_context) \
    RULED(cuGreenCtxCreate, creates_green) \
    RULED(cuGreenCtxDestroy, destroys_green) \
    RULED(cuCtxEnablePeerAccess, enables_peer_access) \
    RULED(cuDevicePrimaryCtxRetain, retains_primary) \
    RULED(cuDevicePrimaryCtxRelease, releases_primary) \
    RULED(cuDevicePrimaryCtxRelease_v2, releases_primary) \
    RULED(cuDevicePrimaryCtxReset, resets_primary) \
    RULED(cuDevicePrimaryCtxReset_v2, resets_primary) \
    \
    /* Capture */ \
    RULED(cuStreamBeginCapture, begins_capture) \
    RULED(cuStreamBeginCapture_ptsz, begins_capture) \
    RULED(cuStreamBeginCapture_v2, begins_capture) \
    RULED(cuStreamBeginCapture_v2_ptsz, begins_capture) \
    RULED(cuStreamBeginCaptureToGraph, begins_capture) \
    RULED(cuStreamBeginCaptureToGraph_ptsz, begins_capture) \
    RULED(cuStreamBeginRecaptureToGraph, begins_capture) \
    RULED(cuStreamBeginRecaptureToGraph_ptsz, begins_capture) \
    RULED(cuStreamBeginCaptureToCig, begins_capture) \
    RULED(cuStreamBeginCaptureToCig_ptsz, begins_capture) \
    RULED(cuStreamEndCapture, ends_capture) \
    RULED(cuStreamEndCapture_ptsz, ends_capture) \
    RULED(cuStreamEndCaptureToCig, ends_capture) \
    RULED(cuStreamEndCaptureToCig_ptsz, ends_capture) \
    RULED(cuStreamDestroy, ends_capture) \
    RULED(cuStreamDestroy_v2, ends_capture) \
    \
    /* Work that may run for long, or wait for other work. A launch may also grow local memory. */ \
    RULED(cuLaunchKernel, launches_kernel) \
    RULED(cuLaunchKernel_ptsz, launches_kernel) \
    RULED(cuLaunchKernelEx, launches_configured) \
    RULED(cuLaunchKernelEx_ptsz, launches_configured) \
    RULED(cuLaunchCooperativeKernel, launches_kernel) \
    RULED(cuLaunchCooperativeKernel_ptsz, launches_kernel) \
    RULED(cuLaunchHostFunc, launches_on_first) \
    RULED(cuLaunchHostFunc_ptsz, launches_on_first) \
    RULED(cuLaunchHostFunc_v2, launches_on_first) \
    RULED(cuLaunchHostFunc_v2_ptsz, launches_on_first) \
    RULED(cuStreamAddCallback, launches) \
    RULED(cuStreamAddCallback_ptsz, launches) \
    RULED(cuStreamBatchMemOp, launches) \
    RULED(cuStreamBatchMemOp_ptsz, launches) \
    RULED(cuStreamWaitValue32, launches) \
    RULED(cuStreamWaitValue32_ptsz, launches) \
    RULED(cuStreamWaitValue64, launches) \
    RULED(cuStreamWaitValue64_ptsz, launches) \
    RULED(cuStreamBatchMemOp_v2, launches) \
    RULED(cuStreamBatchMemOp_v2_ptsz, launches) \
    RULED(cuStreamWaitValue32_v2, launches) \
    RULED(cuStreamWaitValue32_v2_ptsz, launches) \
    RULED(cuStreamWaitValue64_v2, launches) \
    RULED(cuStreamWaitValue64_v2_ptsz, launches) \
    RULED(cuWaitExternalSemaphoresAsync, launches) \
    RULED(cuWaitExternalSemaphoresAsync_ptsz, launches) \
    RULED(cuLaunchCooperativeKernelMultiDevice, launches) \
    RULED(cuLaunch, launches) \
    RULED(cuLaunchGrid, launches) \
    RULED(cuLaunchGridAsync, launches) \
    \
    /* Other calls that take memory */ \
    RULED(cuCtxSetLimit, needs_memory) \
    RULED(cuEventCreate, needs_memory) \
    RULED(cuExternalMemoryGetMappedBuffer, needs_memory) \
    RULED(cuExternalMemoryGetMappedMipmappedArray, needs_memory) \
    RULED(cuGraphExecChildGraphNodeSetParams, needs_memory) \
    RULED(cuGraphExecUpdate, needs_memory) \
    RULED(cuGraphExecUpdate_v2, needs_memory) \
    RULED(cuGraphInstantiate, needs_memory) \
    RULED(cuGraphInstantiate_v2, needs_memory) \
    RULED(cuGraphInstantiateWithFlags, needs_memory) \
    RULED(cuGreenCtxStreamCreate, needs_memory) \
    RULED(cuGraphicsMapResources, needs_memory) \
    RULED(cuGraphicsMapResources_ptsz, needs_memory) \
    RULED(cuImportExternalMemory, needs_memory) \
    RULED(cuLogicalEndpointBindAddr, needs_memory) \
    RULED(cuLogicalEndpointBindMem, needs_memory) \
    RULED(cuMemMapArrayAsync, needs_memory) \
    RULED(cuMemMapArrayAsync_ptsz, needs_memory) \
    RULED(cuMemPoolImportPointer, needs_memory) \
    RULED(cuMemPoolSetAccess, needs_memory) \
    RULED(cuMulticastBindAddr, needs_memory) \
    RULED(cuMulticastBindAddr_v2, needs_memory) \
    RULED(cuMulticastBindMem, needs_memory) \
    RULED(cuMulticastBindMem_v2, needs_memory) \
    RULED(cuStreamCreate, needs_memory) \
    RULED(cuStreamCreateWithPriority, needs_memory) \
    RULED(cuSurfObjectCreate, needs_memory) \
    RULED(cuTexObjectCreate, needs_memory) \
    \
    /* Calls that may be a thread's first use of its default stream, which takes memory */ \
    RULED(cuMemcpy, needs_memory) \
    RULED(cuMemcpy_ptds, needs_memory) \
    RULED(cuMemcpyPeer, needs_memory) \
    RULED(cuMemcpyPeer_ptds, needs_memory) \
    RULED(cuMemcpyHtoD_v2, needs_memory) \
    RULED(cuMemcpyHtoD_v2_ptds, needs_memory) \
    RULED(cuMemcpyDtoH_v2, needs_memory) \
    RULED(cuMemcpyDtoH_v2_ptds, needs_memory) \
    RULED(cuMemcpyDtoD_v2, needs_memory) \
    RULED(cuMemcpyDtoD_v2_ptds, needs_memory) \
    RULED(cuMemcpy2D_v2, needs_memory) \
    RULED(cuMemcpy2D_v2_ptds, needs_memory) \
    RULED(cuMemcpy2DUnaligned_v2, needs_memory) \
    RULED(cuMemcpy2DUnaligned_v2_ptds, needs_memory) \
    RULED(cuMemcpy3D_v2, needs_memory) \
    RULED(cuMemcpy3D_v2_ptds, needs_memory) \
    RULED(cuMemcpy3DPeer, needs_memory) \
    RULED(cuMemcpy3DPeer_ptds, needs_memory) \
    RULED(cuMemcpyAtoA_v2, needs_memory) \
    RULED(cuMemcpyAtoA_v2_ptds, needs_memory) \
    RULED(cuMemcpyAtoD_v2, needs_memory) \
    RULED(cuMemcpyAtoD_v2_ptds, needs_memory) \
    RULED(cuMemcpyAtoH_v2, needs_memory) \
    RULED(cuMemcpyAtoH_v2_ptds, needs_memory) \
    RULED(cuMemcpyDtoA_v2, needs_memory) \
    RULED(cuMemcpyDtoA_v2_ptds, needs_memory) \
    RULED(cuMemcpyHtoA_v2, needs_memory) \
    RULED(cuMemcpyHtoA_v2_ptds, needs_memory) \
    RULED(cuMemsetD8_v2, needs_memory) \
    RULED(cuMemsetD8_v2_ptds, needs_memory) \
    RULED(cuMemsetD16_v2, needs_memory) \
    RULED(cuMemsetD16_v2_ptds, needs_memory) \
    RULED(cuMemsetD32_v2, needs_memory) \
    RULED(cuMemsetD32_v2_ptds, needs_memory) \
    RULED(cuMemsetD2D8_v2, needs_memory) \
    RULED(cuMemsetD2D8_v2_ptds, needs_memory) \
    RULED(cuMemsetD2D16_v2, needs_memory) \
    RULED(cuMemsetD2D16_v2_ptds, needs_memory) \
    RULED(cuMemsetD2D32_v2, needs_memory) \
    RULED(cuMemsetD2D32_v2_ptds, needs_memory) \
    RULED(cuMemcpyAsync, copies_on_fourth) \
    RULED(cuMemcpyAsync_ptsz, copies_on_fourth) \
    RULED(cuMemcpyPeerAsync, needs_memory) \
    RULED(cuMemcpyPeerAsync_ptsz, needs_memory) \
    RULED(cuMemcpyHtoDAsync_v2, copies_on_fourth) \
    RULED(cuMemcpyHtoDAsync_v2_ptsz, copies_on_fourth) \
    RULED(cuMemcpyDtoHAsync_v2, copies_on_fourth) \
    RULED(cuMemcpyDtoHAsync_v2_ptsz, copies_on_fourth) \
    RULED(cuMemcpyDtoDAsync_v2, copies_on_fourth) \
    RULED(cuMemcpyDtoDAsync_v2_ptsz, copies_on_fourth) \
    RULED(cuMemcpy2DAsync_v2, copies_on_second) \
    RULED(cuMemcpy2DAsync_v2_ptsz, copies_on_second) \
    RULED(cuMemcpy3DAsync_v2, copies_on_second) \
    RULED(cuMemcpy3DAsync_v2_ptsz, copies_on_second) \
    RULED(cuMemcpy3DPeerAsync, needs_memory) \
    RULED(cuMemcpy3DPeerAsync_ptsz, needs_memory) \
    RULED(cuMemcpyAtoHAsync_v2, needs_memory) \
    RULED(cuMemcpyAtoHAsync_v2_ptsz, needs_memory) \
    RULED(cuMemcpyHtoAAsync_v2, needs_memory) \
    RULED(cuMemcpyHtoAAsync_v2_ptsz, needs_memory) \
    RULED(cuMemcpyBatchAsync, needs_memory) \
    RULED(cuMemcpyBatchAsync_ptsz, needs_memory) \
    RULED(cuMemcpyBatchAsync_v2, needs_memory) \
    RULED(cuMemcpyBatchAsync_v2_ptsz, needs_memory) \
    RULED(cuMemcpy3DBatchAsync, needs_memory) \
    RULED(cuMemcpy3DBatchAsync_ptsz, needs_memory) \
    RULED(cuMemcpy3DBatchAsync_v2, needs_memory) \
    RULED(cuMemcpy3DBatchAsync_v2_ptsz, needs_memory) \
    RULED(cuMemcpyWithAttributesAsync, needs_memory) \
    RULED(cuMemcpyWithAttributesAsync_ptsz, needs_memory) \
    RULED(cuMemcpy3DWithAttributesAsync, needs_memory) \
    RULED(cuMemcpy3DWithAttributesAsync_ptsz, needs_memory) \
    RULED(cuFabricCpyBatchAsync, needs_memory) \
    RULED(cuFabricCpyBatchAsync_ptsz, needs_memory) \
    RULED(cuMemBatchDecompressAsync, needs_memory) \
    RULED(cuMemBatchDecompressAsync_ptsz, needs_memory) \
    RULED(cuMemsetD8Async, needs_memory) \
    RULED(cuMemsetD8Async_ptsz, needs_memory) \
    RULED(cuMemsetD16Async, needs_memory) \
    RULED(cuMemsetD16Async_ptsz, needs_memory) \
    RULED(cuMemsetD32Async, needs_memory) \
    RULED(cuMemsetD32Async_ptsz, needs_memory) \
    RULED(cuMemsetD2D8Async, needs_memory) \
    RULED(cuMemsetD2D8Async_ptsz, needs_memory) \
    RULED(cuMemsetD2D16Async, needs_memory) \
    RULED(cuMemsetD2D16Async_ptsz, needs_memory) \
    RULED(cuMemsetD2D32Async, needs_memory) \
    RULED(cuMemsetD2D32Async_ptsz, needs_memory) \
    RULED(cuEventRecord, needs_memory) \
    RULED(cuEventRecord_ptsz, needs_memory) \
    RULED(cuEventRecordWithFlags, needs_memory) \
    RULED(cuEventRecordWithFlags_ptsz, needs_memory) \
    RULED(cuGraphicsUnmapResources, needs_memory) \
    RULED(cuGraphicsUnmapResources_ptsz, needs_memory) \
    RULED(cuSignalExternalSemaphoresAsync, needs_memory) \
    RULED(cuSignalExternalSemaphoresAsync_ptsz, needs_memory) \
    RULED(cuStreamCopyAttributes, needs_memory) \
    RULED(cuStreamCopyAttributes_ptsz, needs_memory) \
    RULED(cuStreamGetAttribute, needs_memory) \
    RULED(cuStreamGetAttribute_ptsz, needs_memory) \
    RULED(cuStreamGetCaptureInfo, needs_memory) \
    RULED(cuStreamGetCaptureInfo_ptsz, needs_memory) \
    RULED(cuStreamGetCaptureInfo_v2, needs_memory) \
    RULED(cuStreamGetCaptureInfo_v2_ptsz, needs_memory) \
    RULED(cuStreamGetCaptureInfo_v3, needs_memory) \
    RULED(cuStreamGetCaptureInfo_v3_ptsz, needs_memory) \
    RULED(cuStreamGetCtx, needs_memory) \
    RULED(cuStreamGetCtx_ptsz, needs_memory) \
    RULED(cuStreamGetCtx_v2, needs_memory) \
    RULED(cuStreamGetCtx_v2_ptsz, needs_memory) \
    RULED(cuStreamGetDevice, needs_memory) \
    RULED(cuStreamGetDevice_ptsz, needs_memory) \
    RULED(cuStreamGetDevResource, needs_memory) \
    RULED(cuStreamGetDevResource_ptsz, needs_memory) \
    RULED(cuStreamGetFlags, needs_memory) \
    RULED(cuStreamGetFlags_ptsz, needs_memory) \
    RULED(cuStreamGetId, needs_memory) \
    RULED(cuStreamGetId_ptsz, needs_memory) \
    RULED(cuStreamGetPriority, needs_memory) \
    RULED(cuStreamGetPriority_ptsz, needs_memory) \
    RULED(cuStreamIsCapturing, needs_memory) \
    RULED(cuStreamIsCapturing_ptsz, needs_memory) \
    RULED(cuStreamQuery, needs_memory) \
    RULED(cuStreamQuery_ptsz, needs_memory) \
    RULED(cuStreamSetAttribute, needs_memory) \
    RULED(cuStreamSetAttribute_ptsz, needs_memory) \
    RULED(cuStreamSynchronize, needs_memory) \
    RULED(cuStreamSynchronize_ptsz, needs_memory) \
    RULED(cuStreamWaitEvent, needs_memory) \
    RULED(cuStreamWaitEvent_ptsz, needs_memory) \
    RULED(cuStreamWriteValue32, needs_memory) \
    RULED(cuStreamWriteValue32_ptsz, needs_memory) \
    RULED(cuStreamWriteValue32_v2, needs_memory) \
    RULED(cuStreamWriteValue32_v2_ptsz, needs_memory) \
    RULED(cuStreamWriteValue64, needs_memory) \
    RULED(cuStreamWriteValue64_ptsz, needs_memory) \
    RULED(cuStreamWriteValue64_v2, needs_memory) \
    RULED(cuStreamWriteValue64_v2_ptsz, needs_memory) \
    \
    /* Calls that load code, at once or lazily */ \
    RULED(cuModuleLoad, needs_memory) \
    RULED(cuModuleLoadData, needs_memory) \
    RULED(cuModuleLoadDataEx, needs_memory) \
    RULED(cuModuleLoadFatBinary, needs_memory) \
    RULED(cuModuleGetFunction, needs_memory) \
    RULED(cuModuleGetGlobal_v2, needs_memory) \
    RULED(cuModuleGetSurfRef, needs_memory) \
    RULED(cuModuleGetTexRef, needs_memory) \
    RULED(cuModuleEnumerateFunctions, needs_memory) \
    RULED(cuLibraryLoadData, needs_memory) \
    RULED(cuLibraryLoadFromFile, needs_memory) \
    RULED(cuLibraryGetGlobal, needs_memory) \
    RULED(cuLibraryGetKernel, needs_memory) \
    RULED(cuLibraryGetManaged, needs_memory) \
    RULED(cuLibraryGetModule, needs_memory) \
    RULED(cuLibraryGetUnifiedFunction, needs_memory) \
    RULED(cuKernelGetAttribute, needs_memory) \
    RULED(cuKernelGetFunction, needs_memory) \
    RULED(cuKernelSetAttribute, needs_memory) \
    RULED(cuKernelSetCacheConfig, needs_memory) \
    RULED(cuFuncGetAttribute, needs_memory) \
    RULED(cuFuncLoad, needs_memory) \
    RULED(cuFuncSetAttribute, needs_memory) \
    RULED(cuFuncSetCacheConfig, needs_memory) \
    RULED(cuGraphAddKernelNode, needs_memory) \
    RULED(cuGraphAddKernelNode_v2, needs_memory) \
    RULED(cuGraphExecKernelNodeSetParams, needs_memory) \
    RULED(cuGraphExecKernelNodeSetParams_v2, needs_memory) \
    RULED(cuGraphExecNodeSetParams, needs_memory) \
    RULED(cuGraphKernelNodeSetParams, needs_memory) \
    RULED(cuGraphKernelNodeSetParams_v2, needs_memory) \
    RULED(cuGraphNodeSetParams, needs_memory) \
    RULED(cuGraphNodeSetParams_v2, needs_memory) \
    RULED(cuOccupancyAvailableDynamicSMemPerBlock, needs_memory) \
    RULED(cuOccupancyMaxActiveClusters, needs_memory) \
    RULED(cuOccupancyMaxPotentialClusterSize, needs_memory) \
    RULED(cuOccupancyMaxActiveBlocksPerMultiprocessor, needs_memory) \
    RULED(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, needs_memory) \
    RULED(cuOccupancyMaxPotentialBlockSize, needs_memory) \
    RULED(cuOccupancyMaxPotentialBlockSizeWithFlags, needs_memory)
// clang-format on
