"""The error that stands for a user's mistake."""


class InputError(ValueError):
    """Something the user can fix. The message names the cause and the remedy in one line."""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, for quoting in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
