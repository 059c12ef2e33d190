#include "command/cli/inputs.h"

#include "os/message.h"

cupool_status inputs_use_each(char **paths, cupool_status (*use)(void *context, const char *path),
                              void *context, struct input_counts *counts)
{
    *counts = (struct input_counts){0};
    for (; paths[counts->given]; counts->given++) {
        cupool_status status = use(context, paths[counts->given]);
        if (status == CUPOOL_OK)
            continue;
        if (!paths[1])
            return status;
        message("skipped: %s", cupool_error_message());
        counts->skipped++;
    }
    return CUPOOL_OK;
}
