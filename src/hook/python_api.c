#include "hook/python_api.h"

#include "hook/next_dlsym.h"

#include <dlfcn.h>

struct python_api python;

static void *look_up(const char *name, bool *complete)
{
    void *symbol = dlsym_of_glibc()(RTLD_DEFAULT, name);
    if (!symbol)
        *complete = false;
    return symbol;
}

bool python_api_find(void)
{
    bool complete = true;
#define FIND(type, name, ...) python.name = look_up(#name, &complete);
    PYTHON_FUNCTIONS(FIND)
#undef FIND
    python.PyExc_Exception = look_up("PyExc_Exception", &complete);
    python.PyExc_MemoryError = look_up("PyExc_MemoryError", &complete);
    dlerror();
    return complete;
}
