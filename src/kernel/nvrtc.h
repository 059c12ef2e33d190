/* NVRTC, loaded when source first needs it. It is declared here so that the build needs no more of
 * the toolkit than cuda.h. */
#pragma once

#include "kernel/job.h"

#include <limits.h>

/* Each returns an nvrtcResult, which is 0 for success. A program is a void *. */
#define NVRTC_ENTRIES(ENTRY)                                                         \
    ENTRY(CreateProgram, void **, const char *, const char *, int, char **, char **) \
    ENTRY(CompileProgram, void *, int, char **)                                      \
    ENTRY(DestroyProgram, void **)                                                   \
    ENTRY(GetCUBIN, void *, char *)                                                  \
    ENTRY(GetCUBINSize, void *, size_t *)                                            \
    ENTRY(GetPTX, void *, char *)                                                    \
    ENTRY(GetPTXSize, void *, size_t *)                                              \
    ENTRY(GetProgramLog, void *, char *)                                             \
    ENTRY(GetProgramLogSize, void *, size_t *)                                       \
    ENTRY(Version, int *, int *)

struct nvrtc {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    NVRTC_ENTRIES(DECLARE)
#undef DECLARE
    const char *(*GetErrorString)(int);
    int major, minor;
    char path[PATH_MAX];
    char headers[PATH_MAX]; /* the include folder of its toolkit, or empty */
};

/* Opens `path`, or if that is NULL the newest NVRTC whose code the driver can load. */
cupool_status nvrtc_open(struct nvrtc *nvrtc, const char *path, unsigned driver_major);

cupool_status nvrtc_compile(const struct nvrtc *nvrtc, const struct job *job,
                            struct compiled *compiled);
