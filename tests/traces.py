"""Makes up traces, and runs the command on them."""

import contextlib
import re
import unittest
from collections import Counter

import harness
from trace_records import HEADER, record

CUPOOL = harness.BUILD / "cupool"
KIB, MIB = 1 << 10, 1 << 20
DEVICE, PINNED, MANAGED, ASYNC = range(4)
VMM, GRAPH, REGISTERED, INNER = 7, 10, 11, 64
HIT, MISS, EXTERNAL = 0, 1, 6
ROUTINE, CONTEXT, SLOW_CALL = range(3)
NO_NVML, NOT_LISTED, UNKNOWN_PYTHON, CLOSED_POOL = range(4)
OVERRUN, WRITE_AFTER_FREE, DOUBLE_FREE = range(3)
BIAS = 0x7F0000000000


class Trace:
    def __init__(self, pid=42, rank=None, start=10**18, host="node7", command="./app"):
        self.data = bytearray(HEADER)
        self.boundaries = []
        self.pools = self.stacks = 0
        self.names, self.marks = {}, Counter()
        self.step = 1_000_000
        self.record(1, pid, 0 if rank is None else rank + 1, start, host, command)

    def record(self, *fields):
        self.data += record(*fields)
        self.boundaries.append(len(self.data))
        return self

    def event(self, number, *fields):
        return self.record(number, self.step, 7, *fields)

    def module(self, path, build_id=b"", bias=BIAS, size=1 << 30):
        return self.record(3, bias, size, bias, build_id, path)

    def stack(self, *addresses):
        self.record(4, len(addresses), *addresses)
        self.stacks += 1
        return self.stacks

    def pool(self, kind=DEVICE, device=0, context=1):
        self.record(
            5, kind, 0 if kind == PINNED else device + 1, 0, context, 80 << 30, device, 80 << 30
        )
        self.pools += 1
        return self.pools

    def name(self, text):
        if text not in self.names:
            self.record(6, text)
            self.names[text] = len(self.names) + 1
        return self.names[text]

    def inner_pool(self, name, device=0):
        self.record(5, INNER, device + 1, 0, 0, 80 << 30, 0, 0, self.name(name))
        self.pools += 1
        return self.pools

    def python_stack(self, function, file, line, callers=()):
        """Each caller is such a function, file and line, from the innermost out."""
        frames = [(function, file, line), *callers]
        fields = [field for f, p, n in frames for field in (self.name(f), self.name(p), n, 1)]
        self.record(4, 0, 0, len(frames), *fields)
        self.stacks += 1
        return self.stacks

    def mark(self, name):
        self.marks[name] += 1
        return self.event(45, self.name(name), self.marks[name])

    def charge(self, size, occasion=ROUTINE, device=0):
        return self.event(43, device + 1, size, occasion, 0)

    def blind(self, spot, detail=""):
        return self.event(44, spot, self.name(detail))

    def allocate(self, pool, address, size, stack=0, outcome=MISS):
        return self.event(32, pool, address, size, stack, outcome)

    def free(self, pool, address, size):
        return self.event(33, pool, address, size, 0, 0)

    def fail(self, pool, size, stack, result=2):
        return self.event(34, pool, size, stack, result)

    def reserve(self, pool, size):
        return self.event(35, pool, size)

    def reset(self, context):
        return self.event(36, context, 0)

    def flush(self, cause):
        return self.event(38, cause, 0)

    def find(self, bug, pool, size, offset, allocated, freed=0, found=0):
        return self.event(40, bug, pool, 0x1000, size, offset, allocated, freed, found)

    def end(self, ending=0):
        return self.event(41, ending)

    @contextlib.contextmanager
    def repeated(self, times):
        """Repeats the events of a `with` block, far faster than a loop would write them."""
        start = len(self.data)
        yield
        self.data += self.data[start:] * (times - 1)

    def save(self, path):
        path.write_bytes(self.data)
        return path


def everything(**process):
    """A short trace with every type of record that a C++ program brings."""
    trace = Trace(**process).record(2, "CUPOOL_CHECK", "on").module("/gone/app", b"id")
    first, second = trace.stack(BIAS + 0x10, BIAS + 0x20), trace.stack(BIAS + 0x30, 0x40)
    device, pinned = trace.pool(), trace.pool(PINNED, context=2)
    trace.reserve(device, 8 * MIB).allocate(device, 0x1000, 3 * MIB, first)
    for outcome in (MISS, HIT, HIT):
        trace.allocate(device, 0x2000, MIB, second, outcome).free(device, 0x2000, MIB)
    trace.allocate(pinned, 0x3000, KIB, second).event(37, 0x3000, first, 1).event(39)
    trace.flush(0).fail(device, 1 << 40, first).find(OVERRUN, device, 100, 100, first, 0, second)
    return trace.reset(2).end()


def python_job(pool_name="PyTorch", step="step", file="/job/train.py"):
    """A short trace with the other types: a job that grows until it runs out of memory."""
    trace = Trace().module("/gone/ext.so", b"id").record(7, "/gone/ext.so", b"id", "")
    trace.record(8, 0x10, "grow", "/job/ext.c", 3).record(
        4, 1, BIAS + 0x10, trace.name("worker"), 0
    )
    trace.stacks += 1
    line, vmm = trace.python_stack("train", file, 12), trace.pool(VMM, context=0)
    tensors = trace.inner_pool(pool_name)
    trace.charge(500 * MIB, CONTEXT).blind(CLOSED_POOL, "JAX").allocate(
        vmm, 1, 20 * MIB, 1, EXTERNAL
    )
    trace.event(42, vmm, 1, 1 << 40, 20 * MIB).charge(530 * MIB, SLOW_CALL)
    for n in range(7):
        trace.allocate(tensors, (1 << 40) + n * MIB, MIB, line, EXTERNAL).mark(step)
    trace.charge(531 * MIB).event(47).event(48, tensors, 1, 2, KIB, 0).event(49, tensors, 9 * MIB)
    trace.event(50, tensors, 1 << 40, MIB).event(46, 1, trace.name("cuLaunchKernel"), line)
    return trace.free(tensors, 1 << 40, MIB).free(vmm, 1, 20 * MIB).end()


def cupool(*words, **options):
    # Source files within the working folder would be shown by relative paths.
    return harness.run_bare([CUPOOL, *words], **{"cwd": "/", "env": {"TZ": "UTC"}} | options)


def with_each_malloc_failing(*words):
    """Runs the command once for each of its calls of malloc, which then fails. Returns the runs
    that printed something else than an undisturbed one."""
    if harness.SANITIZED:
        raise unittest.SkipTest("a sanitizer has its own malloc")

    def run(number):
        env = {"FAILING_MALLOC": str(number), "TZ": "UTC"}
        preload = [harness.PROGRAMS / "libfailing_malloc.so"]
        return harness.run([CUPOOL, *words], preload=preload, env=env, cwd="/")

    whole = run(0)
    assert whole.status == 0, whole.err
    runs = map(run, range(1, int(whole.err) + 1))
    return [each for each in runs if (each.status, each.out) != (0, whole.out)]


def section(text, title):
    """The lines under a title, each split into its columns."""
    (found,) = (part for part in text.split("\n\n") if part.startswith(title))
    return [re.split(r"\s{2,}", line.strip()) for line in found.splitlines()[1:]]


def rows(text, title):
    return section(text, title)[1:]


class TestCase(harness.TestCase):
    def saved(self, trace):
        return trace.save(self.folder() / "app.trace") if isinstance(trace, Trace) else trace

    def report(self, *words, **options):
        run = cupool("report", *map(self.saved, words), **options)
        self.assertEqual((run.status, run.err), (0, ""))
        return run.out

    def assert_refused(self, words, message, status=20, command="report"):
        run = cupool(command, *map(self.saved, words))
        self.assertEqual((run.status, run.out), (status, ""), run.err)
        self.assertRegex(run.err, rf"\Acupool: .*{message}.*\n\Z")
