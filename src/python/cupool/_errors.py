"""The package's exceptions."""


class Error(RuntimeError):
    """cupool can't do what was asked. The message says why."""

    __module__ = "cupool"  # as a traceback names it


class NotPreloadedError(Error):
    """The call needs a process that was started with the preload."""

    __module__ = "cupool"
