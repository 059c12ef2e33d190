// embedder LIBPYTHON: loads Python privately after CUDA has started, and runs it twice. It
// allocates 1 byte before that, 2 from Python, 3 between Python's calls, and 4 after Python.
#define Py_LIMITED_API 0x030a0000
#include <Python.h>
#include <cuda.h>
#include <dlfcn.h>

static void *python;
#define CALL(name) ((decltype(&name))dlsym(python, #name))

static void allocate(size_t size)
{
    CUdeviceptr block;
    cuMemAlloc(&block, size);
}

static PyObject *from_python(PyObject *, PyObject *)
{
    allocate(2);
    return CALL(PyLong_FromLong)(0);
}

int main(int, char **arguments)
{
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    allocate(1);
    python = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    for (const char *file : (const char *[]){"one.py", "two.py"}) {
        static PyMethodDef methods[] = {{"allocate", from_python, METH_NOARGS}, {}};
        CALL(Py_Initialize)();
        PyObject *module = CALL(PyImport_AddModule)("__main__");
        CALL(PyModule_AddFunctions)(module, methods);
        PyObject *globals = CALL(PyModule_GetDict)(module);
        PyObject *code = CALL(Py_CompileString)("\nallocate()", file, Py_file_input);
        CALL(PyEval_EvalCode)(code, globals, globals);
        CALL(Py_DecRef)(code);
        allocate(3);
        CALL(Py_Finalize)();
        allocate(4);
    }
    dlclose(python);
    allocate(4);
}
