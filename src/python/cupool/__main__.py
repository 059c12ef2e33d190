"""`python -m cupool` and the `cupool` script, which become the real command.

The program that `cupool run` starts inherits this process, so what Python has changed is undone.
"""

import os
import signal
import sys

from ._errors import Error
from ._files import packaged

CANNOT_START = 125  # as `cupool run` exits when the fault is its own, and not the program's


def environment_at_start() -> dict[bytes, bytes]:
    """os.environ won't do: in the C locale, Python has already put an LC_CTYPE there."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    environment: dict[bytes, bytes] = {}
    for name, equals, value in entries:
        if name and equals:
            environment.setdefault(name, value)
    return environment


def main() -> None:
    """Replaces this process with the cupool command, on the arguments in sys.argv."""
    # Python ignores these, and keeps no record of whether its parent did.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        command = packaged("bin/cupool")
        os.execve(command, [command, *sys.argv[1:]], environment_at_start())
    except (Error, OSError) as error:
        print(f"cupool: can't start the command: {error}", file=sys.stderr)
        sys.exit(CANNOT_START)


if __name__ == "__main__":
    main()
