"""Decodes a trace by docs/trace-format.md alone, so that the writer is held to that page."""

import io
from types import SimpleNamespace

from trace_records import HEADER, check_byte

TEXTS = {"host", "command", "name", "value", "build_id", "path", "text"}
FIELDS = {
    1: "process pid rank start host command",
    2: "setting name value",
    3: "module lowest size bias build_id path",
    4: "stack count",
    5: "pool kind device flags context memory contexts_device contexts_memory name_id",
    6: "name text",
    32: "allocate pool address size stack outcome",
    33: "free pool address size stack free_kind",
    34: "failure pool size stack error",
    35: "reserved pool bytes",
    36: "reset context stack",
    37: "export address stack reason",
    38: "flush cause device",
    39: "fork",
    40: "finding bug pool address size offset allocated freed found",
    41: "end reason",
    42: "mapping pool block address size",
    43: "charge device bytes occasion stack",
    44: "blind_spot spot name_id",
    45: "mark name_id number",
    46: "call_failure device name_id stack",
    47: "batch",
    48: "churn pool stack blocks bytes misses",
    49: "highest pool bytes",
    50: "claim pool address size",
}


def number(stream):
    value = shift = 0
    while True:
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value


def decode(body):
    assert check_byte(body[:-1]) == body[-1]
    stream = io.BytesIO(body[:-1])
    code = number(stream)
    kind, *names = FIELDS[code].split()
    record = SimpleNamespace(type=kind)
    for name in ["elapsed", "thread"] * (code >= 32) + names:
        setattr(record, name, stream.read(number(stream)) if name in TEXTS else number(stream))
    if kind == "stack":
        record.frames = tuple(number(stream) for _ in range(record.count))
        has_more = stream.tell() < len(body) - 1
        record.thread_name_id = number(stream) if has_more else 0
        # Each is the ids of a function's and a file's names, a line, and whether it is an entry.
        record.python_frames = tuple(
            tuple(number(stream) for _ in range(4))
            for _ in range(number(stream) if has_more else 0)
        )
    if kind == "end" and record.reason == 0:
        record.unchecked = number(stream)
    assert not stream.read()
    return record


class Trace:
    def __init__(self, path):
        data = path.read_bytes()
        assert data.startswith(HEADER)
        stream = io.BytesIO(data)
        stream.seek(len(HEADER))
        self.records = []
        while stream.tell() < len(data):
            self.records.append(decode(stream.read(number(stream))))

    def of(self, kind):
        return [record for record in self.records if record.type == kind]

    def name(self, name_id):
        return self.of("name")[name_id - 1].text.decode() if name_id else None
