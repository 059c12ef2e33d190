/* The program's side of NVTX's injection protocol: the tool's library gets a function that hands
 * out tables, and stores its own functions through them. tests/programs/nvtx_tool.c holds the
 * layouts and numbers here to NVIDIA's headers. */
#include "trace/nvtx.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROTOCOL_VERSION = 3, ASCII_MESSAGE = 1 };
enum { CALLBACKS_TABLE = 1, VERSION_TABLE = 3 };

/* A tool may give up unless it finds every module, though cupool calls only into one. */
enum { FIRST_MODULE = 1, DOMAINS_MODULE = 5, MODULE_END = 7 };
enum { PUSH_SLOT = 4, POP_SLOT = 5, CREATE_DOMAIN_SLOT = 12, SLOT_END = 16 };

struct event {
    uint16_t version, size;
    uint32_t category_color_and_payload[7];
    int32_t message_type;
    const char *message;
};

typedef void function(void);
typedef int push_function(void *domain, const struct event *event);
typedef int pop_function(void *domain);
typedef void *create_function(const char *name);
typedef int injection(const void *(*export_table)(uint32_t id));

static function *slots[MODULE_END][SLOT_END];
static void *domain;
static atomic_bool attached;

/* A range that began before the tool was attached has no end to tell it of. */
static _Thread_local unsigned open_ranges;

static int give_module(int module, function ****table, unsigned *size)
{
    /* The first entry of each, and one past the last, are null. */
    static function **tables[MODULE_END][SLOT_END + 1];
    if (module < FIRST_MODULE || module >= MODULE_END)
        return 0;
    for (int slot = 1; slot < SLOT_END; slot++)
        tables[module][slot] = &slots[module][slot];
    if (table)
        *table = tables[module];
    if (size)
        *size = SLOT_END;
    return 1;
}

static void ignore_tools_version(uint32_t version)
{
    (void)version;
}

static const void *export_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*give_module)(int module, function ****table, unsigned *size);
    } callbacks = {sizeof callbacks, give_module};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*note_tools_version)(uint32_t version);
    } version = {sizeof version, PROTOCOL_VERSION, 0, ignore_tools_version};

    if (id == CALLBACKS_TABLE)
        return &callbacks;
    return id == VERSION_TABLE ? &version : NULL;
}

/* The library is never closed: even one that declines may have started threads. */
static void attach(const char *path)
{
    void *tool = dlopen(path, RTLD_LAZY);
    injection *inject = tool ? (injection *)dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    function **filled = slots[DOMAINS_MODULE];
    if (!inject || !inject(export_table) || !filled[PUSH_SLOT] || !filled[POP_SLOT])
        return;
    if (filled[CREATE_DOMAIN_SLOT])
        domain = ((create_function *)filled[CREATE_DOMAIN_SLOT])("cupool");
    attached = true;
}

void nvtx_start(void)
{
    static atomic_bool started;
    const char *path =
        atomic_exchange(&started, true) ? NULL : secure_getenv("NVTX_INJECTION64_PATH");
    if (!path || !*path)
        return;
    int programs_errno = errno;
    attach(path);
    dlerror();
    errno = programs_errno;
}

bool nvtx_is_on(void)
{
    return attached;
}

void nvtx_begin(const char *format, ...)
{
    if (!attached)
        return;
    int programs_errno = errno;
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct event event = {.version = PROTOCOL_VERSION,
                          .size = sizeof event,
                          .message_type = ASCII_MESSAGE,
                          .message = text};
    ((push_function *)slots[DOMAINS_MODULE][PUSH_SLOT])(domain, &event);
    open_ranges++;
    errno = programs_errno;
}

void nvtx_end(void)
{
    if (!attached || open_ranges == 0)
        return;
    int programs_errno = errno;
    open_ranges--;
    ((pop_function *)slots[DOMAINS_MODULE][POP_SLOT])(domain);
    errno = programs_errno;
}
