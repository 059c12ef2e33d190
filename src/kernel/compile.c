#include "kernel/compile.h"

#include "kernel/cache.h"
#include "kernel/key.h"
#include "kernel/nvrtc.h"

#include <stdlib.h>
#include <string.h>

static bool gather_options(struct strings *all, const struct strings *given, const struct gpu *gpu,
                           const struct nvrtc *nvrtc)
{
    bool has_architecture = false;
    for (size_t i = 0; i < given->count; i++) {
        has_architecture |= option_value(given, i, "-arch", "--gpu-architecture") != NULL;
        if (!strings_add(all, strdup(given->items[i])))
            return false;
    }
    if (!has_architecture && !strings_add(all, format_text("-arch=sm_%u", gpu->architecture)))
        return false;
    /* From 12.9 NVRTC has a cache of its own, in a folder that the caller didn't choose. */
    if (nvrtc->major * 100 + nvrtc->minor >= 1209 && !strings_add(all, strdup("--no-cache")))
        return false;
    /* nvcc finds cuda_fp16.h and its kin unasked, and NVRTC doesn't. CUDA 13 moved some to cccl. */
    return !*nvrtc->headers || (strings_add(all, format_text("-I%s", nvrtc->headers)) &&
                                strings_add(all, format_text("-I%s/cccl", nvrtc->headers)));
}

/* A cache that can't be written costs only time, so it is a warning. */
static void store(const char *folder, digest key, struct compiled *compiled)
{
    int error = cache_store(folder, key, compiled);
    char *log = error ? format_text("%scupool: can't write to the cache in %s: %s\n", compiled->log,
                                    folder, strerror(error))
                      : NULL;
    if (log) {
        free(compiled->log);
        compiled->log = log;
    }
}

static cupool_status run(const struct nvrtc *nvrtc, const struct job *job, const char *folder,
                         struct compiled *compiled)
{
    digest key, key_after;
    if (!folder || !key_of(job, nvrtc, &key))
        return nvrtc_compile(nvrtc, job, compiled);
    if (cache_find(folder, key, compiled))
        return CUPOOL_OK;

    cupool_status status = nvrtc_compile(nvrtc, job, compiled);
    /* Store only if the key is unchanged. A header edited during the compilation would put new code
     * under the old key. */
    if (status == CUPOOL_OK && key_of(job, nvrtc, &key_after) && key_after == key)
        store(folder, key, compiled);
    return status;
}

cupool_status compile(const cupool_compiler *compiler, const struct gpu *gpu, const char *name,
                      const char *source, struct compiled *compiled)
{
    static const cupool_compiler defaults;
    compiler = compiler ? compiler : &defaults;
    struct nvrtc nvrtc;
    cupool_status status = nvrtc_open(&nvrtc, compiler->nvrtc, gpu->cuda_major);
    if (status != CUPOOL_OK)
        return status;

    struct job job = {name, source, {0}, &compiler->header_names, &compiler->header_texts};
    char *folder = compiler->without_cache ? NULL
                   : compiler->cache       ? strdup(compiler->cache)
                                           : cache_default_folder();
    status = gather_options(&job.options, &compiler->options, gpu, &nvrtc)
                 ? run(&nvrtc, &job, folder, compiled)
                 : fail_for_memory();
    strings_free(&job.options);
    free(folder);
    return status;
}
