"""Frees as frames and code objects go, and calls the driver all through Python's shutdown."""

import contextlib
import sys
import threading

import extension

import gpu


def hold():
    _block = extension.tensor()


def hold_and_yield():
    _block = extension.tensor()
    yield


def hold_and_raise():
    _block = extension.tensor()
    raise KeyError


def churn(depth):
    if depth:
        yield from churn(depth - 1)
    gpu.cuda.cuCtxSetCurrent(gpu.context)
    extension.churn_for_ever()


class Slow:
    """Lets the daemon threads go on after their states have been freed."""

    def __del__(self, wait=extension.wait_for_churn, tensor=extension.tensor):
        tensor()
        wait()


gpu.allocate(1)
for _ in range(20):
    hold()
    extension.call(hold)
    next(hold_and_yield())
    with contextlib.suppress(KeyError):
        extension.call(hold_and_raise)
    code = compile("pass", "constants.py", "exec")
    exec(code.replace(co_consts=(*code.co_consts, extension.tensor())))

for _ in range(2):
    threading.Thread(target=list, args=[churn(20)], daemon=True).start()
extension.wait_for_churn()
sys.kept = Slow(), extension.tensor()
