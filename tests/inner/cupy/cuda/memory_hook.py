"""Each thread's hooks, which the pool reaches through capsules."""

import threading

from cupy.cuda import capsules

__pyx_capi__ = {"_has_memory_hooks": capsules.has, "get_memory_hooks": capsules.get}
own = threading.local()


def _has_memory_hooks():
    return hasattr(own, "hooks")


def get_memory_hooks():
    return vars(own).setdefault("hooks", {})


class MemoryHook:
    def ignore(self, **_):
        pass

    malloc_preprocess = malloc_postprocess = free_preprocess = free_postprocess = ignore
