// A user's extension module. It needs only the stable ABI, so one build suits every version.
#define Py_LIMITED_API 0x030a0000
#include <Python.h>
#include <cuda.h>
#include <pthread.h>

#include <atomic>
#include <thread>

// In backward.cpp.
void run_backward_pass();

static PyObject *leak(PyObject *, PyObject *size)
{
    CUdeviceptr block;
    cuMemAlloc(&block, PyLong_AsSize_t(size)); // leak
    Py_RETURN_NONE;
}

static PyObject *call(PyObject *, PyObject *function)
{
    return PyObject_CallNoArgs(function); // callback
}

static void release(PyObject *capsule)
{
    cuMemFree((CUdeviceptr)PyCapsule_GetPointer(capsule, nullptr));
}

static PyObject *tensor(PyObject *, PyObject *)
{
    CUdeviceptr block;
    cuMemAlloc(&block, 4096);
    return PyCapsule_New((void *)block, nullptr, release);
}

static std::atomic<unsigned> rounds;

static PyObject *churn_for_ever(PyObject *, PyObject *)
{
    PyEval_SaveThread();
    for (CUdeviceptr block;; rounds++) {
        cuMemAlloc(&block, 512);
        cuMemFree(block);
    }
}

static PyObject *wait_for_churn(PyObject *, PyObject *)
{
    PyThreadState *state = PyEval_SaveThread();
    for (unsigned before = rounds; rounds < before + 20;)
        std::this_thread::yield();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *in_threads(PyObject *, PyObject *)
{
    CUcontext context;
    cuCtxGetCurrent(&context);
    run_backward_pass();
    std::thread([context] {
        pthread_setname_np(pthread_self(), "loader");
        cuCtxSetCurrent(context);
        CUdeviceptr block;
        cuMemAlloc(&block, 7 << 20); // thread
    }).join();
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"leak", leak, METH_O},
                                {"call", call, METH_O},
                                {"tensor", tensor, METH_NOARGS},
                                {"churn_for_ever", churn_for_ever, METH_NOARGS},
                                {"wait_for_churn", wait_for_churn, METH_NOARGS},
                                {"in_threads", in_threads, METH_NOARGS},
                                {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_extension()
{
    return PyModule_Create(&module);
}
