"""Encodes records as docs/trace-format.md describes them, for the tests and the benchmark."""

MAGIC = b"\x89cupool\n"
HEADER = MAGIC + b"\1"  # with the version

Field = int | str | bytes


def encode(value: Field) -> bytes:
    if isinstance(value, int):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + encode(value >> 7)
    text = value.encode() if isinstance(value, str) else value
    return encode(len(text)) + text


def check_byte(body: bytes) -> int:
    check = 1
    for byte in body:
        check = (check * 31 + byte) % 256
    return check


def framed(body: bytes) -> bytes:
    return encode(body + bytes([check_byte(body)]))


def record(*fields: Field) -> bytes:
    return framed(b"".join(map(encode, fields)))
