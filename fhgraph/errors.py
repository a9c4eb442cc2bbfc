"""The errors that we raise: a user's mistake, and a failure that is nobody's."""

import errno
import re


class InputError(ValueError):
    """Something the user can fix. The message names the cause and the remedy in one line."""


class OutageError(ConnectionError):
    """A server, the model hub or another process failed. The same call may work later."""


def is_exhaustion(error: BaseException) -> bool:
    """Of memory or disk. torch says so in a RuntimeError."""
    said = re.search("allocate memory|out of memory|not enough memory", str(error))
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or getattr(error, "errno", None) in (errno.ENOMEM, errno.ENOSPC)
        or (bool(said) and not isinstance(error, InputError))
    )


def first_line(error: BaseException) -> str:
    """The gist of another library's error, for quoting in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
