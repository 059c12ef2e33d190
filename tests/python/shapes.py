"""Allocates from stacks of many shapes, and prints for each size the frames that Python sees."""

import asyncio
import itertools
import json
import sys
import threading

import gpu

sizes = itertools.count(1)
seen = {}


def frames_from(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


def note():
    size = next(sizes)
    seen[size] = list(frames_from(sys._getframe(1)))
    return size


def take():
    gpu.allocate(note())


class Layer:
    def __init__(self):
        take()

    def __call__(self):
        return [take() for _ in range(2)]

    def __del__(self):
        take()


def steps():
    try:
        take()
        yield
        take()
        yield
    finally:
        take()


def delegate():
    yield from steps()


async def inner():
    await asyncio.sleep(0)
    take()


async def outer():
    await asyncio.gather(inner(), inner())
    await inner()


def descend(depth):
    return descend(depth - 1) if depth else take()


def descend_natively(depth):
    return list(map(descend_natively, [depth - 1])) if depth else take()


def make_layer():
    return Layer()


class Name(str):
    __slots__ = ()


# Often enough that the interpreter specializes the calls.
for _ in range(80):
    make_layer()()
    list(delegate())
unfinished = delegate()
next(unfinished)
unfinished.close()
asyncio.run(outer())
for depth in (90, 115, 124, 500):
    descend(depth)
descend_natively(60)

for name in ("é.py", "模型.py", "🙂.py", "bad\udcff.py", Name("sub.py"), Name("sübclass.py")):
    exec(compile("def größe(): take()\ngröße()", name, "exec"))

# Lines that go far forward and back, and a table with thousands of entries.
exec("print(take(),\n" + "\n" * 5000 + "take(), file=open('/dev/null', 'w'), end=take())\ntake()")
exec("x = 1\n" * 3000 + "take()")

# Each of these takes the place of the last in memory, and differs from it in one thing.
for number in range(20):
    exec(compile("take()", f"file{number:02}.py", "exec"), {"take": take})
    exec(compile("take()", f"file{number:02}.py", "exec").replace(co_name="other"), {"take": take})
for number in range(20):
    exec(compile("pass\n" + "\n" * number + "take()", "file.py", "exec"), {"take": take})

threads = [threading.Thread(target=lambda: [descend(9) for _ in range(50)]) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

sys.settrace(lambda *_: None)
descend(2)
sys.settrace(None)
json.dump(seen, sys.stdout)
