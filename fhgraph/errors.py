"""The errors that we raise: a user's mistake, and a failure that is nobody's."""


class InputError(ValueError):
    """Something the user can fix. The message names the cause and the remedy in one line."""


class OutageError(ConnectionError):
    """A server, the model hub or another process failed. The same call may work later."""


def is_out_of_memory(error: BaseException) -> bool:
    """torch says so with a RuntimeError, in one way on a CPU and another on a GPU."""
    said = ("can't allocate memory", "not enough memory", "out of memory")
    is_torchs = isinstance(error, RuntimeError) and any(words in str(error) for words in said)
    return is_torchs or isinstance(error, MemoryError)


def first_line(error: BaseException) -> str:
    """The gist of another library's error, for quoting in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
