/* All of libcupool-api.so. */
#ifndef CUPOOL_CUPOOL_H
#define CUPOOL_CUPOOL_H

#include "buffer.h"
#include "callbacks.h"
#include "kernel.h"
#include "plugins.h"
#include "pools.h"
#include "process.h"
#include "resource.h"
#include "status.h"
#include "trace.h"

#endif
