#include "driver/events.h"

#include "driver/context.h"
#include "driver/entries.h"
#include "os/units.h"

bool driver_can_poll(void)
{
    return REAL(cuCtxRecordEvent) != NULL;
}

CUresult driver_record(CUcontext context, CUevent *event)
{
    if (!*event) {
        CUevent created;
        struct visit visit = driver_visit(context);
        CUresult result = visit.pushed == CUDA_SUCCESS
                              ? REAL(cuEventCreate)(&created, CU_EVENT_DISABLE_TIMING)
                              : visit.pushed;
        driver_leave(visit);
        if (result != CUDA_SUCCESS)
            return result;
        *event = created;
    }
    return REAL(cuCtxRecordEvent)(context, *event);
}

bool driver_has_passed(CUevent event)
{
    return REAL(cuEventQuery)(event) == CUDA_SUCCESS;
}

CUresult driver_wait_for_event(CUevent event)
{
    return REAL(cuEventSynchronize)(event);
}

/* An event may need a moment to pass even through an idle GPU. */
static CUresult poll_for_a_moment(CUcontext context)
{
    CUevent event = NULL;
    struct visit visit = driver_visit(context);
    CUresult result = driver_record(context, &event);
    if (result == CUDA_SUCCESS)
        result = REAL(cuEventQuery)(event);
    for (int tries = 0; result == CUDA_ERROR_NOT_READY && tries < 5; tries++) {
        sleep_for(50 * MICROSECOND);
        result = REAL(cuEventQuery)(event);
    }
    if (event)
        REAL(cuEventDestroy_v2)(event);
    driver_leave(visit);
    return result;
}

enum activity driver_activity(CUcontext context)
{
    CUresult result = driver_can_poll() ? poll_for_a_moment(context) : driver_wait(context);
    if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_OUT_OF_MEMORY)
        return ACTIVITY_BUSY;
    return result == CUDA_SUCCESS ? ACTIVITY_IDLE : ACTIVITY_FAILED;
}
