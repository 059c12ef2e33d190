#include "api/status.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Each thread's message is on the C heap, behind a pthread key: a compiler's log can be of any
 * length, and a dlopened library gets little static TLS. */
static pthread_key_t message_key;
static bool has_key;
static _Thread_local unsigned long failures;

static void create_key(void)
{
    has_key = pthread_key_create(&message_key, free) == 0;
}

static char *own_message(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    return has_key ? pthread_getspecific(message_key) : NULL;
}

const char *cupool_error_message(void)
{
    const char *text = own_message();
    return text ? text : "";
}

cupool_status cupool_fail(cupool_status status, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);

    failures++;
    char *old = own_message();
    free(has_key && pthread_setspecific(message_key, text) == 0 ? old : text);
    return status;
}

unsigned long status_failures(void)
{
    return failures;
}

const char *cupool_status_name(cupool_status status)
{
#define NAME(name) \
    case name:     \
        return #name
    switch (status) {
        NAME(CUPOOL_OK);
        NAME(CUPOOL_ERROR_INVALID_ARGUMENT);
        NAME(CUPOOL_ERROR_OUT_OF_MEMORY);
        NAME(CUPOOL_ERROR_NO_GPU);
        NAME(CUPOOL_ERROR_NOT_SUPPORTED);
        NAME(CUPOOL_ERROR_DRIVER);
        NAME(CUPOOL_ERROR_WRONG_POINTER);
        NAME(CUPOOL_ERROR_WRONG_SIZE);
        NAME(CUPOOL_ERROR_CONTEXT_DESTROYED);
        NAME(CUPOOL_ERROR_NO_DEVICE_ID);
        NAME(CUPOOL_ERROR_CAPTURE);
        NAME(CUPOOL_ERROR_FILE);
        NAME(CUPOOL_ERROR_NO_COMPILER);
        NAME(CUPOOL_ERROR_COMPILE);
        NAME(CUPOOL_ERROR_MODULE);
        NAME(CUPOOL_ERROR_UNKNOWN_KERNEL);
        NAME(CUPOOL_ERROR_AMBIGUOUS_KERNEL);
    }
#undef NAME
    return "an unknown status";
}
