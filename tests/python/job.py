"""Leaks another number of MiB in each way. The module gpu is installed, and the extension isn't."""

import threading

import extension

import gpu
from gpu import MIB


def step():
    _ = gpu.allocate(MIB), [gpu.allocate(MIB) for _ in range(2)]  # step


def callback():
    gpu.allocate(4 * MIB)  # callback


def work():
    gpu.allocate(5 * MIB)  # thread


step()  # main
extension.leak(2 * MIB)  # extension
extension.call(callback)  # call
extension.in_threads()
exec("gpu.allocate(9 * MIB)")  # exec
thread = threading.Thread(target=work)
thread.start()
thread.join()
