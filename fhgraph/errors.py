"""The errors that we raise: a user's mistake, and a failure that is nobody's."""


class InputError(ValueError):
    """Something the user can fix. The message names the cause and the remedy in one line."""


class OutageError(ConnectionError):
    """A server, the model hub or another process failed. The same call may work later."""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, for quoting in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
