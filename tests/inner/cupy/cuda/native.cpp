// The two native parts of the stand-in for CuPy: memory_hook's capsules, and the module `memory`,
// which takes the functions in them as it starts. It is built under both names.
#include <Python.h>

static PyObject *call_in_memory_hook(const char *name)
{
    static PyObject *module = PyImport_ImportModule("cupy.cuda.memory_hook");
    return PyObject_CallMethod(module, name, nullptr);
}

static int own_has_hooks(int)
{
    PyObject *answer = call_in_memory_hook("_has_memory_hooks");
    int has = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    return has;
}

static PyObject *own_get_hooks(int)
{
    return call_in_memory_hook("get_memory_hooks");
}

PyMODINIT_FUNC PyInit_capsules()
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "capsules"};
    PyObject *module = PyModule_Create(&definition);
    const char *signature = getenv("TEST_NEW_SIGNATURE") ? "PyObject *(void)"
                                                         : "PyObject *(int __pyx_skip_dispatch)";
    PyModule_AddObject(module, "has",
                       PyCapsule_New((void *)own_has_hooks, "int (int __pyx_skip_dispatch)", NULL));
    PyModule_AddObject(module, "get", PyCapsule_New((void *)own_get_hooks, signature, NULL));
    return module;
}

static int (*has_hooks)(int);
static PyObject *(*get_hooks)(int);

static PyObject *hooks(PyObject *, PyObject *)
{
    return has_hooks(0) ? get_hooks(0) : PyDict_New();
}

static void *import_function(const char *name)
{
    PyObject *module = PyImport_ImportModule("cupy.cuda.memory_hook");
    PyObject *capsule = PyDict_GetItemString(PyObject_GetAttrString(module, "__pyx_capi__"), name);
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
}

PyMODINIT_FUNC PyInit_memory()
{
    static PyMethodDef methods[] = {{"hooks", hooks, METH_NOARGS}, {}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memory", nullptr, -1, methods};
    has_hooks = (int (*)(int))import_function("_has_memory_hooks");
    get_hooks = (PyObject * (*)(int)) import_function("get_memory_hooks");
    return PyModule_Create(&definition);
}
