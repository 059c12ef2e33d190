#include "hook/cupy.h"

#include "api/trace.h"
#include "hook/python_api.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

static const char pool[] = "CuPy";

static python_object *(*_Atomic real_start)(void);
static int (*real_has_hooks)(int skip_dispatch);
static python_object *(*real_get_hooks)(int skip_dispatch);

/* A dict of cupool's hook alone, once that is installed. It is never freed, since arrays are freed
 * until the interpreter's very end. */
static python_object *_Atomic own_hooks;

struct block {
    size_t device, address, size;
};

static bool read_number(python_object *keywords, const char *name, size_t *number)
{
    python_object *value = keywords ? python.PyDict_GetItemString(keywords, name) : NULL;
    if (!value)
        return false;
    *number = python.PyLong_AsSize_t(value);
    if (!python.PyErr_Occurred())
        return true;
    python.PyErr_Clear();
    return false;
}

/* The size is the rounded one, which used_bytes() counts. */
static bool read_block(python_object *keywords, struct block *block)
{
    return read_number(keywords, "device_id", &block->device) &&
           read_number(keywords, "mem_ptr", &block->address) &&
           read_number(keywords, "mem_size", &block->size) && block->size > 0;
}

/* The hook is called from a `finally` clause, so the pool's exception is the one being handled. */
static bool has_run_out(void)
{
    python_object *type, *value, *traceback;
    python.PyErr_GetExcInfo(&type, &value, &traceback);
    bool matches = python.PyErr_GivenExceptionMatches(type, *python.PyExc_MemoryError);
    python.Py_DecRef(type);
    python.Py_DecRef(value);
    python.Py_DecRef(traceback);
    return matches;
}

static python_object *none(void)
{
    return python.Py_BuildValue("");
}

static python_object *after_allocation(python_object *self, python_object *arguments,
                                       python_object *keywords)
{
    (void)self, (void)arguments;
    struct block block;
    if (!read_block(keywords, &block))
        return none();
    if (block.address != 0)
        cupool_trace_allocation(pool, (int)block.device, (void *)block.address, block.size);
    else if (has_run_out())
        cupool_trace_failure(pool, (int)block.device, block.size);
    return none();
}

static python_object *before_free(python_object *self, python_object *arguments,
                                  python_object *keywords)
{
    (void)self, (void)arguments;
    struct block block;
    if (read_block(keywords, &block))
        cupool_trace_free(pool, (int)block.device, (void *)block.address, block.size);
    return none();
}

static int has_hooks(int skip_dispatch)
{
    (void)skip_dispatch;
    return true;
}

/* cupool's comes first, so that it is called even if one of the job's raises an exception. */
static python_object *get_hooks(int skip_dispatch)
{
    int job_has_hooks = real_has_hooks(skip_dispatch);
    python_object *hooks = job_has_hooks < 0 ? NULL : python.PyDict_Copy(own_hooks);
    if (!hooks || !job_has_hooks)
        return hooks;
    python_object *jobs = real_get_hooks(skip_dispatch);
    bool added = jobs && python.PyDict_Update(hooks, jobs) == 0;
    python.Py_DecRef(jobs);
    if (added)
        return hooks;
    python.Py_DecRef(hooks);
    return NULL;
}

static bool set_method(python_object *hook, struct python_method *method)
{
    python_object *function = python.PyCFunction_NewEx(method, NULL, NULL);
    bool is_set = function && python.PyObject_SetAttrString(hook, method->name, function) == 0;
    python.Py_DecRef(function);
    return is_set;
}

/* The other methods are those of CuPy's own class, which do nothing. The job's hooks are keyed by
 * their names, so this one's key is the hook itself. */
static python_object *make_own_hooks(python_object *module)
{
    static struct python_method methods[] = {
        {"malloc_postprocess", after_allocation, PYTHON_TAKES_KEYWORDS, NULL},
        {"free_preprocess", before_free, PYTHON_TAKES_KEYWORDS, NULL}};
    python_object *hook = python.PyObject_CallMethod(module, "MemoryHook", NULL);
    bool is_made = hook && set_method(hook, &methods[0]) && set_method(hook, &methods[1]);
    python_object *hooks = is_made ? python.Py_BuildValue("{OO}", hook, hook) : NULL;
    python.Py_DecRef(hook);
    return hooks;
}

static void redirect(python_object *module, python_object *capsules)
{
    python_object *has = python.PyDict_GetItemString(capsules, "_has_memory_hooks");
    python_object *get = python.PyDict_GetItemString(capsules, "get_memory_hooks");
    if (!has || !get)
        return;
    real_has_hooks = python.PyCapsule_GetPointer(has, "int (int __pyx_skip_dispatch)");
    if (!real_has_hooks)
        return;
    real_get_hooks = python.PyCapsule_GetPointer(get, "PyObject *(int __pyx_skip_dispatch)");
    own_hooks = real_get_hooks ? make_own_hooks(module) : NULL;
    if (!own_hooks)
        return;
    python.PyCapsule_SetPointer(has, has_hooks);
    python.PyCapsule_SetPointer(get, get_hooks);
}

/* A failure may leave an exception set. */
static void install(void)
{
    python_object *module = python.PyImport_ImportModule("cupy.cuda.memory_hook");
    python_object *capsules = module ? python.PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
    if (capsules)
        redirect(module, capsules);
    python.Py_DecRef(capsules);
    python.Py_DecRef(module);
}

/* Python calls this as the module's own function, and so with the GIL. */
static python_object *start(void)
{
    if (own_hooks || !python_api_find())
        return real_start();
    install();
    /* One such as KeyboardInterrupt is meant for the job. */
    if (python.PyErr_Occurred() && !python.PyErr_ExceptionMatches(*python.PyExc_Exception))
        return NULL;
    python.PyErr_Clear();
    return real_start();
}

void *cupy_route_start(void *function)
{
    Dl_info object;
    if (!function || !dladdr(function, &object) || !strstr(object.dli_fname, "cupy/cuda/memory."))
        return function;
    real_start = function;
    return trace_is_asked_for() ? (void *)start : function;
}

/* At exit too, for a CuPy that was imported after CUDA had started. */
__attribute__((destructor)) void cupy_note_if_unseen(void)
{
    static atomic_bool is_noted;
    if (real_start && !own_hooks && !atomic_exchange(&is_noted, true))
        trace_unseen_pool(pool);
}
