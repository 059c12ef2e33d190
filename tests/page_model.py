"""Seeded random traces, and a plain account of any range of them, to hold the page against."""

import random
from collections import Counter
from dataclasses import dataclass

from traces import DEVICE, EXTERNAL, PINNED, Trace

POOLS_SITE = "PyTorch's pool"
SEGMENT = 1 << 20


@dataclass(eq=False)
class Block:
    memory: str
    context: int
    size: int
    site: str


class Job:
    """`changes` has (event, time, what, block). `marks` has each mark's event."""

    def __init__(self, seed, events, sites=12, callers=3, marks=("step",) * 9 + ("epoch",)):
        self.dice = dice = random.Random(seed)
        self.trace = Trace()
        self.changes, self.marks, self.live, self.stacks = [], {}, {}, {}
        self.event = self.time = self.context = 0
        self.sites, self.callers = sites, callers
        self.pinned = self.trace.pool(PINNED, context=10**6)
        self.inner = self.trace.inner_pool("PyTorch")
        self.open_context()
        actions = [self.allocate, self.free, self.grow_pool, self.reset]
        actions.append(lambda: self.mark(dice.choice(marks)))
        for action in dice.choices(actions, [500, 440, 10, 1, 100 * bool(marks)], k=events):
            action()
        self.tick().end()

    def tick(self):
        self.trace.step = self.dice.choice([0, 0, 1, 3125, 15625, 10**5, 10**6])
        self.time += self.trace.step
        self.event += 1
        return self.trace

    def note(self, what, block):
        self.changes.append((self.event, self.time, what, block))

    def open_context(self):
        self.context += 1
        self.device = self.trace.pool(DEVICE, context=self.context)

    def add(self, memory, pool, address, size):
        key = self.dice.randrange(self.sites) + 1, self.dice.randrange(self.callers) + 1
        if key not in self.stacks:
            callers = [("main", "/job/b.py", key[1])]
            self.stacks[key] = self.trace.python_stack("site", "/job/a.py", key[0], callers)
        self.tick().allocate(pool, address, size, self.stacks[key], EXTERNAL)
        site, context = f"/job/a.py:{key[0]}", self.context * (pool == self.device)
        block = self.live[pool, address] = Block(memory, context, size, site)
        self.note("allocate", block)
        return block

    def allocate(self):
        memory, pool = self.dice.choice([("device 0", self.device), ("pinned", self.pinned)])
        size = self.dice.choice([1, 2, 3, self.dice.randrange(1, SEGMENT)])
        self.add(memory, pool, (self.event + 1) * SEGMENT, size)

    def grow_pool(self):
        address = (self.event + 1) * SEGMENT
        segment = self.add("device 0", self.device, address, SEGMENT)
        self.add("PyTorch 0", self.inner, address, self.dice.randrange(1, SEGMENT))
        self.note("claim", segment)

    def free(self):
        if self.live:
            keys = list(self.live)
            key = self.dice.choice(self.dice.choice([keys, keys[-3:]]))
            block = self.live.pop(key)
            self.tick().free(*key, block.size)
            self.note("free", block)

    def reset(self):
        self.tick().reset(self.context)
        for key in [key for key, block in self.live.items() if block.context == self.context]:
            self.note("free", self.live.pop(key))
        self.open_context()

    def mark(self, name):
        self.tick().mark(name)
        self.marks[f"{name}:{self.trace.marks[name]}"] = self.event

    def is_past(self, bound, event, time):
        """A bound is "start", "end", a mark, or a time in nanoseconds."""
        if bound in ("start", "end"):
            return bound == "start"
        return event >= self.marks[bound] if bound in self.marks else time >= bound

    def account(self, memory, start, end):
        """For each view, {site: [bytes, blocks]}."""
        live, born, level, peak, highest = {}, set(), 0, None, 0
        for event, time, what, block in self.changes:
            if self.is_past(end, event, time):
                break
            is_within = self.is_past(start, event, time)
            if is_within and peak is None:
                peak, highest = dict(live), level
            if block.memory != memory:
                continue
            if what == "free":
                del live[block]
            else:
                live[block] = POOLS_SITE if what == "claim" else block.site
            level += {"allocate": block.size, "claim": 0, "free": -block.size}[what]
            if is_within and what == "allocate":
                born.add(block)
            if is_within and (level > highest or (level == highest and what == "claim")):
                peak, highest = dict(live), level
        return {
            "peak": totals(live if peak is None else peak),
            "kept": totals({block: site for block, site in live.items() if block in born}),
            "allocated": totals({block: block.site for block in born}),
        }


def totals(sites):
    sizes, counts = Counter(), Counter(sites.values())
    for block, site in sites.items():
        sizes[site] += block.size
    return {site: [sizes[site], counts[site]] for site in counts}
