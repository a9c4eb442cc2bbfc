import csv
import io
from dataclasses import replace

import pytest
from fakes import event, thread
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError, Post, Thread
from fhgraph.datasets import label_files

TEXTS = {
    "552783238415265792": "The café’s roof has fallen in, says a witness",  # noqa: RUF001
    "552783238415265793": "=SUM(A1) is how the bank lost its money",
    "007": "大坝已经决堤，请大家转发",  # noqa: RUF001
    "-12": 'Ferry late;\n"again", they say',
}
THREADS = [Thread(name, [Post(name, None, text)]) for name, text in TEXTS.items()]
LABELS = ["rumour", "non-rumour", "rumour", "non-rumour"]


def joined(tmp_path, *contents, threads=THREADS):
    files = [tmp_path / f"{i}.csv" for i in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return label_files.join(threads, files)


def filled(threads=THREADS, labels=LABELS):
    pairs = zip(threads, labels, strict=True)
    return label_files.sheet({"id": t.id, "label": x, "text": t.source.text} for t, x in pairs)


@pytest.mark.parametrize("number", ["{:.5E}", "{:.0f}"])
@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-8")]
)
def test_a_trip_through_a_spreadsheet(tmp_path, number, delimiter, encoding):
    header, *rows = csv.reader(io.StringIO(filled().decode("utf-8-sig")))
    rows = [[number.format(float(a.lstrip("'"))), f" {b.upper()}", c] for a, b, c in rows[::-1]]
    csv.writer(saved := io.StringIO(), delimiter=delimiter).writerows([header, *rows, ["", "", ""]])
    threads, blank = joined(tmp_path, saved.getvalue().encode(encoding))
    assert ([t.label.lower() for t in threads], blank) == (LABELS, [])


def test_a_code_page(tmp_path):
    saved = filled().decode("utf-8-sig").encode("cp1252", "replace")
    assert [t.label for t in joined(tmp_path, saved)[0]] == LABELS


@given(
    st.lists(
        st.text(min_size=1).filter(lambda x: x.strip().strip("'") == x and x.isprintable()),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    st.text(),
)
def test_any_id_and_text_come_back(tmp_path, ids, text):
    threads = [Thread(name, [Post("p", None, text)]) for name in ids]
    labels = [f"class {i}" for i in range(len(ids))]
    assert [
        t.label for t in joined(tmp_path, filled(threads, labels), threads=threads)[0]
    ] == labels


def test_unknown_ids_and_conflicts_are_reported(tmp_path, caplog):
    first = "id,label\n007,rumour\ngone,rumour\n-12,\n"
    threads, blank = joined(tmp_path, first, "Label,ID\nnon-rumour,007\n")
    assert [t.label for t in threads] == [None, None, "non-rumour", None]
    assert blank == [THREADS[3]]
    assert "1 rows were left out, as no thread has their id and text: 'gone'" in caplog.text
    assert "1 labels conflict with earlier ones, and replace them: '007'" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\n007,a\n007,b\n", "row 3 labels '007' b, but .*row 2 labels it a"),
        ("id,label\n5.52783E+17,a\n", "rounded by a spreadsheet"),
        ("id,label\nx,a\n", "no row, such as 'x'"),
        ("id,label,text\n007,a,Another file numbers its threads alike\n", "no row"),
        ("id,score\n007,1\n", "no label column"),
        ("id,label,labelled_by,confidence\n007,a,llm,high\n", "from 0 to 1"),
        ("", "is empty"),
        ("id,label\n007,gerücht".encode("cp1252"), "row 2: .*save it as CSV UTF-8"),
        ("id,label\n007,a".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_bad_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        joined(tmp_path, content)


def test_a_person_wins_and_the_mark_is_stored(tmp_path):
    llm = 'id,label,labelled_by,llm_label,confidence\n007,a,m,a,"0,9"\n-12,b,m,a,0.9\n'
    person = "id,label\n007,b\n"
    for files in ([llm, person], [person, llm]):
        assert [(t.label, t.labelled_by) for t in joined(tmp_path, *files)[0][2:]] == [
            ("b", None)
        ] * 2
    threads, _ = joined(tmp_path, llm)
    fhgraph.save(threads, tmp_path / "saved.jsonl")
    assert (threads[2].labelled_by, threads[2].confidence) == ("m", 0.9)
    assert fhgraph.load(tmp_path / "saved.jsonl") == threads


def test_json_and_renaming(tmp_path):
    fhgraph.save(THREADS, data := tmp_path / "dump.jsonl")
    (file := tmp_path / "labels.jsonl").write_text('{"id": 552783238415265793, "label": 1}')
    threads = fhgraph.load(data, labels=file, label_names={1: "rumour"})
    assert [t.label for t in threads] == [None, "rumour", None, None]


def test_several_datasets_count_their_overlap(tmp_path, caplog):
    first, second = event(6), [replace(t, id=f"0-{i}") for i, t in enumerate(event(4, 1))]
    second += [replace(first[0], id="x", label="non-rumour"), replace(first[1], id="y")]
    files = [tmp_path / name for name in ("a.jsonl", "b.jsonl", "c.jsonl")]
    for threads, file in zip([first, second, [thread("z", "fake")]], files, strict=True):
        fhgraph.save(threads, file)
    data = fhgraph.read(files[:2])
    assert data.threads == first + second[:4]
    assert data.report.posts_found == 10 + data.report.skipped_posts.total() == 12
    assert "2 of its 6 threads are in an earlier dataset, and count once; 1 of" in caplog.text
    with pytest.raises(InputError, match="--label-names"):
        fhgraph.load(files)
    assert len(fhgraph.load(files, label_names={"fake": "rumour"})) == 11
