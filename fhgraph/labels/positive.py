"""Which class to flag: told from the labels' names, and never guessed from their counts."""

import re
from collections.abc import Collection

from fhgraph.errors import InputError
from fhgraph.labels import count_labels, plain
from fhgraph.thread import Thread, as_label

# As `plain` writes them. Of several fakes, the earliest here is flagged.
_FAKE = re.findall(
    r"\S+",
    "rumour false fake fake-news fakenews false-news misinformation disinformation misinfo disinfo "
    "hoax fabricated misleading deceptive debunked refuted untrue unreliable inaccurate conspiracy "
    "propaganda scam spam 谣言 謠言 假新闻 фейк falso bulo faux infox falsch gerücht",
)
_GENUINE = re.findall(
    r"\S+",
    "true real real-news true-news genuine legit legitimate authentic reliable credible "
    "trustworthy factual accurate verified ham benign normal veracity truth",
)
_YES, _NO = {"true", "t", "yes", "y", "1"}, {"false", "f", "no", "n", "0", "-1"}
_UNDECIDED = {"unknown", "unsure", "unclear", "uncertain", "maybe", "other", "none", "?"}


def positive_label(threads: Collection[Thread], asked: object = None) -> str:
    """The label to flag, as the threads spell it: the one `asked` for, else the one for fakes."""
    labels = {plain(label): label for label in count_labels(threads)}
    choices = ", ".join(labels.values())
    if asked is not None:
        name = as_label(asked, "the positive class") or ""
        if plain(name) not in labels:
            raise InputError(f"no thread is labelled {name!r}; choose from {choices}")
        return labels[plain(name)]
    if labels.keys() <= _YES | _NO | _UNDECIDED:
        found = _by_header(labels, {thread.label_header for thread in threads if thread.label})
    else:
        found = [name for name in _FAKE if name in labels][:1]
        found = found or [name for name in labels if _is_fake(name)]
        found = found or [name for name in labels if _is_fake(name) is None]
    if len(found) != 1:
        raise InputError(
            f"cannot tell which of {choices} marks the threads to flag; "
            "name it with --positive LABEL (in Python, positive=)"
        )
    return labels[found[0]]


def marks_fake(thread: Thread) -> bool:
    """Whether a label is the one to flag, where there is no other to tell it from."""
    name = plain(label := thread.label or "")
    if not is_yes_or_no(label):
        meaning = False if name in ("other", "none") else _is_fake(name)
    elif thread.label_header is None and label in ("true", "false"):
        meaning = label == "false"
    else:
        meaning = _is_fake(_subject(thread.label_header or ""))
        meaning = None if meaning is None else meaning == (name in _YES)
    if meaning is None:
        raise InputError(
            f"cannot tell whether {label} marks the threads to flag; "
            "name the class that does with --positive LABEL (in Python, positive=)"
        )
    return meaning


def is_undecided(label: str) -> bool:
    return plain(label) in _UNDECIDED - {"other", "none"}


def is_yes_or_no(label: str) -> bool:
    return plain(label) in _YES | _NO


def says_whether_fake(thread: Thread) -> bool:
    """Its true or false answers a header such as `is_fake`, and so is the opposite of a verdict."""
    header = thread.label_header
    return bool(header and is_yes_or_no(thread.label or "") and _is_fake(_subject(header)))


def _by_header(labels: dict[str, str], headers: set[str | None]) -> list[str]:
    """Yes marks a fake under `is_fake`, a true post under `veracity`, and either under `label`."""
    if headers == {None} and set(labels.values()) == {"true", "false"}:
        return ["false"]  # the true-false task's own names, written as words
    meanings = {_is_fake(_subject(header or "")) for header in headers}
    if len(meanings) > 1 or None in meanings:
        return []
    return [name for name in labels if name in (_YES if True in meanings else _NO)]


def _subject(header: str) -> str:
    """`isFake` and `fake_label` both ask about `fake`."""
    name = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).rstrip("?"))
    return plain(re.sub(r"^(?:is|label)-|-(?:label|flag)$", "", name))


def _is_fake(name: str) -> bool | None:
    """None for a name that says neither."""
    if name in _FAKE or name in _GENUINE:
        return name in _FAKE
    negated = re.fullmatch(r"(?:(?:non|not)-?|no-|非)(.+)", name)
    meaning = _is_fake(negated[1]) if negated else None
    return None if meaning is None else not meaning
