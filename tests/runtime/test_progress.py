import io
import sys

import pytest

from fhgraph.runtime.progress import progress


@pytest.fixture
def work(monkeypatch):
    """Takes a second a step, on a clock of its own."""
    now = [1e9]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])

    def work(steps):
        with progress("Outer", total=1):
            for _ in progress("Working", range(steps), unit=" steps"):
                now[0] += 1

    return work


def test_a_log_gets_an_occasional_plain_line(work, capsys):
    work(20)
    assert not capsys.readouterr().err
    work(100)
    lines = capsys.readouterr().err.removesuffix("\n").split("\n")
    assert [line.split()[2] for line in lines] == ["30/100", "60/100", "90/100", "100/100"]
    assert all(line.startswith("Working:") and line.isprintable() for line in lines)


@pytest.mark.parametrize("traits", [{"isatty": lambda self: True}, {"__module__": "ipykernel.io"}])
def test_a_terminal_or_a_notebook_gets_a_bar(work, monkeypatch, traits):
    monkeypatch.setattr(sys, "stderr", screen := type("Screen", (io.StringIO,), traits)())
    work(20)
    assert screen.getvalue().count("\rWorking") > 10
