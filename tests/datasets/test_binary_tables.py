"""Parquet and workbooks."""

import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from fakes import trees
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError
from fhgraph.datasets import compressed, fact_checks, label_files

HEADER = ["id", "parent", "text"]
ROWS = [HEADER, [1, None, "Mill shut"], [2, 1, "Says who?"]]
EXPECTED = {"1": ["Mill shut", "Says who?"]}


def workbook(path, *sheets, change=lambda book: None):
    options = {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path := path / "posts.xlsx", options) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, cells in enumerate(rows):
                sheet.write_row(number, 0, cells)
        change(book)
    return path


def parquet(path, rows):
    header, *rows = rows
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    pq.write_table(pa.table(columns), path / "posts.parquet")
    return path / "posts.parquet"


each_writer = pytest.mark.parametrize("write", [workbook, parquet])


def texts(path, **options):
    return {t.id: [post.text for post in t.posts] for t in fhgraph.load(path, **options)}


@each_writer
@given(trees, st.text("a ,\"\n'=é大", max_size=9), st.booleans())
def test_a_table_is_read_as_its_dataframe_is(tmp_path, write, tree, text, label):
    time = datetime(2026, 2, 1, 10, 30)
    rows = [[i + 1, up + 1 if i else None, f"x{text}x", time, label] for i, up in enumerate(tree)]
    header = [*HEADER, "time", "is_fake"]
    [found] = fhgraph.load(write(tmp_path, [header, *rows]))
    [expected] = fhgraph.load(pd.DataFrame(rows, columns=header))
    assert (found.posts, found.label.lower()) == (expected.posts, expected.label)


@each_writer
def test_in_a_folder_as_labels_and_as_fact_checks(tmp_path, write):
    write(tmp_path, [HEADER, ROWS[2]])
    (tmp_path / "first.csv").write_text("id,parent,text\n1,,Mill shut\n")
    (tmp_path / "~$posts.xlsx").write_text("Excel's lock")
    assert texts(tmp_path) == EXPECTED
    file = write(tmp_path, [["id", "label", "claim"], [1, 0, "Mill shut"]])
    assert label_files.read(file)[0][:2] == ("1", "0")
    assert fact_checks.read(file)[0][:2] == ("1", "Mill shut")


@each_writer
def test_a_cut_file_a_bomb_and_a_missing_library(tmp_path, monkeypatch, write):
    file = write(tmp_path, ROWS)
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"cannot read .*cut as"):
        fhgraph.load(cut)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="over the limit"):
        patch.setattr(compressed, "MAX_UNPACKED_BYTES", 20)
        fhgraph.load(file)
    for name in ("pyarrow", "python_calamine"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=r"pip install (pyarrow|python-calamine)$"):
        fhgraph.load(file)


def test_sheets_are_read_as_files_are(tmp_path):
    notes, sources = [["Text"], ["Collected in May"]], [["Export"], [], *ROWS[:2]]
    old = [HEADER, [9, None, "Deleted"]]
    file = workbook(
        tmp_path, notes, sources, [], ROWS[::2], old, change=lambda b: b.worksheets()[4].hide()
    )
    assert texts(file) == EXPECTED
    assert "Sheet1, " in (said := fhgraph.read(file).report.summary()) and "Sheet5 (hidden)" in said
    twins = workbook(tmp_path, [["text"], ["a"]], [["text"], ["b"]])
    assert list(texts(twins).values()) == [["a"], ["b"]]


def test_a_merged_cell_stands_for_each_of_its_rows(tmp_path):
    rows = [[], [None, "text", "label"], [None, "a"], [None, "b"], [None, "c", "other"]]
    file = workbook(tmp_path, rows, change=lambda b: b.worksheets()[0].merge_range("C3:C4", "fake"))
    assert [t.label for t in fhgraph.load(file)] == ["fake", "fake", "other"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.write("A3", 3526791279041270), "row 3: .*rounded by a spreadsheet"),
        (lambda sheet: sheet.write("B3", 552783238415265792), "row 3: .*rounded by a spreadsheet"),
        (lambda sheet: sheet.write_formula("B3", "=Z9", None, "#REF!"), "spreadsheet error #REF!"),
        (lambda sheet: sheet.write("XFD1048576", "stray"), "limit"),
    ],
)
def test_what_a_spreadsheet_has_spoilt_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        fhgraph.load(workbook(tmp_path, ROWS, change=lambda book: change(book.worksheets()[0])))


def test_an_open_document(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cell.format(x)}</table:table-row>" for x in ("text", "Dam"))
    with zipfile.ZipFile(file := tmp_path / "posts.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{rows}</table:table>')
    assert texts(file) == {"1": ["Dam"]}


def test_parquets_own_types(tmp_path):
    big = 552783238415265793
    columns = {
        "id": [Decimal(big), Decimal(big + 1)],
        "parent": [None, big],
        "text": ["Café".encode(), b"no"],
        "time": pa.array([10**18 + 1, None], pa.timestamp("ns", "Asia/Tokyo")),
        "picture": [b"\xff", None],
    }
    pq.write_table(pa.table(columns), file := tmp_path / "000000_0")
    assert texts(tmp_path) == {str(big): ["Café", "no"]}
    assert fhgraph.load(file)[0].source.time == datetime.fromtimestamp(10**9, UTC)


def test_parquet_from_pandas(tmp_path):
    file = tmp_path / "posts.parquet"
    pd.DataFrame({"text": ["a", "b"]}, pd.RangeIndex(7, 9, name="id")).to_parquet(file)
    assert texts(file, columns={"parent": ""}) == {"7": ["a"], "8": ["b"]}
    pd.DataFrame([[1, None, "a"], [2, 2**60 + 1, "b"]], columns=HEADER).to_parquet(file)
    with pytest.raises(InputError, match=r"row 2: parent is 1\.15"):
        fhgraph.load(file)
    fhgraph.save(fhgraph.load("sample"), saved := tmp_path / "threads.jsonl")
    pd.read_json(saved, lines=True, dtype=False).to_parquet(file)
    assert fhgraph.load(file) == fhgraph.load("sample")


def test_a_platforms_table_is_cleaned(tmp_path):
    header = ["id", "parent_id", "title", "selftext", "body"]
    rows = [["s", None, "Dam", "", None], ["a", "t3_s", None, None, "Q&amp;A"]]
    assert texts(parquet(tmp_path, [header, *rows])) == {"s": ["Dam", "Q&A"]}


def test_reading_text_imports_no_optional_library():
    names = "{'pyarrow', 'python_calamine', 'torch'}"
    code = f"import fhgraph, sys; fhgraph.load('sample'); assert not {names} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
