/* The functions of CPython that cupool calls, looked up in the process. All are of its stable ABI,
 * so neither its headers nor its version matter. The caller holds the GIL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct python_object python_object;

/* PyMethodDef */
struct python_method {
    const char *name;
    python_object *(*function)(python_object *self, python_object *arguments,
                               python_object *keywords);
    int flags;
    const char *documentation;
};

/* METH_VARARGS | METH_KEYWORDS */
enum { PYTHON_TAKES_KEYWORDS = 3 };

#define PYTHON_FUNCTIONS(F)                                                                   \
    F(python_object *, PyCFunction_NewEx, struct python_method *, python_object *,            \
      python_object *)                                                                        \
    F(void *, PyCapsule_GetPointer, python_object *, const char *)                            \
    F(int, PyCapsule_SetPointer, python_object *, void *)                                     \
    F(python_object *, PyDict_Copy, python_object *)                                          \
    F(python_object *, PyDict_GetItemString, python_object *, const char *)                   \
    F(int, PyDict_Update, python_object *, python_object *)                                   \
    F(void, PyErr_Clear, void)                                                                \
    F(int, PyErr_ExceptionMatches, python_object *)                                           \
    F(void, PyErr_GetExcInfo, python_object **, python_object **, python_object **)           \
    F(int, PyErr_GivenExceptionMatches, python_object *, python_object *)                     \
    F(python_object *, PyErr_Occurred, void)                                                  \
    F(python_object *, PyImport_ImportModule, const char *)                                   \
    F(size_t, PyLong_AsSize_t, python_object *)                                               \
    F(python_object *, PyObject_CallMethod, python_object *, const char *, const char *, ...) \
    F(python_object *, PyObject_GetAttrString, python_object *, const char *)                 \
    F(int, PyObject_SetAttrString, python_object *, const char *, python_object *)            \
    F(python_object *, Py_BuildValue, const char *, ...)                                      \
    F(void, Py_DecRef, python_object *)

extern struct python_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a field
#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(FIELD)
#undef FIELD
    python_object **PyExc_Exception, **PyExc_MemoryError;
} python;

/* Fills in `python`. Returns false if anything is missing, as in another interpreter. */
bool python_api_find(void);
