import csv
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from fakes import thread, trees
from hypothesis import given
from hypothesis import strategies as st

import fhgraph
from fhgraph import InputError

CLEAN = """id,parent,text,label,time
1,,"The dam, they say, has burst",fake,2026-03-13T10:00:00Z
2,1,Source?,,2026-03-13T10:05:00Z
3,2,None,,2026-03-13T13:06:00Z
4,,Roads are open,real,2026-03-01T10:00:00Z
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "posts.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fhgraph.read(path, **options)

    return read


def written(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


ROWS = list(csv.reader(CLEAN.splitlines()))


def with_times(form):
    return written([ROWS[0], *([*r[:4], form(datetime.fromisoformat(r[4]))] for r in ROWS[1:])])


def test_a_clean_table(read):
    first, second = read(CLEAN).threads
    assert (first.id, first.label, first.parents(), second.label) == (
        "1",
        "fake",
        [-1, 0, 1],
        "real",
    )
    assert first.posts[2].text == "None"
    assert first.source.time == datetime(2026, 3, 13, 10, tzinfo=UTC)


SAVED = {
    "windows": "\ufeff" + written(ROWS),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + written(ROWS, delimiter=";"),
    "tabs": written(ROWS, delimiter="\t"),
    "titled": "Posts, March\n,,,,\n" + CLEAN + ",,,,\n\n",
    "other names": CLEAN.replace("id,parent,text", "Post ID, In-Reply-To ,Body", 1),
    "pandas": CLEAN.replace(",1,", ",1.0,").replace(",2,", ",2.0,"),
    "R": CLEAN.replace(",,", ",NA,"),
    "zero": CLEAN.replace("1,,", "1,0,").replace("4,,", "4,0,"),
    "reddit": CLEAN.replace(",1,", ",t3_1,").replace(",2,", ",t1_2,"),
    "total": CLEAN + "Total,,,2,\n",
    "total that is an id": CLEAN + "Total,3,,,\n",
    "twice": CLEAN + CLEAN,
    "label on every row": CLEAN.replace("?,,", "?, FAKE ,"),
    "american": with_times(lambda t: t.strftime("%m/%d/%Y %I:%M %p")),
    "german": with_times(lambda t: t.strftime("%d.%m.%y %H:%M")),
    "milliseconds": with_times(lambda t: int(t.timestamp() * 1000)),
    "json": "\n".join(
        json.dumps({k: v for k, v in row.items() if v})
        for row in csv.DictReader(io.StringIO(CLEAN))
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_the_same(read, form):
    assert read(SAVED[form]).threads == read(CLEAN).threads


def test_ids_shown_with_thousands_separators(read):
    [found] = read('id,parent,text\n1004,,a\n"1,005","1,004",b\n1 006,1.005,c\n').threads
    assert [(post.id, post.parent) for post in found.posts[1:]] == [
        ("1005", "1004"),
        ("1006", "1005"),
    ]


def test_plain_tsv_keeps_its_quotation_marks(read):
    assert (
        read('id\tparent\ttext\n1\t\t"No," she said\n').threads[0].source.text == '"No," she said'
    )


def links(dataset):
    return [[(post.id, post.parent) for post in t.posts] for t in dataset.threads]


@pytest.mark.parametrize(
    "ids", [["1", "1.100"], ["1", "1.1", "1.10", "1.100", "1.00"], ["1.0", "1.1"], ["1", "1.0"]]
)
def test_ids_that_look_like_numbers_are_not_changed(read, ids):
    chain = list(zip(ids, [None, *ids], strict=False))
    table = written([["id", "parent", "text"], *([*link, "x"] for link in chain)])
    assert links(read(table)) == [chain]


def test_a_float_parent_beside_outline_ids(read):
    assert links(read("id,parent,text\n1,,a\n1.1,1.0,b\n")) == [[("1", None), ("1.1", "1")]]


@pytest.mark.parametrize("mark", ["0", "-1", "root", "0.0"])
def test_a_source_mark_beside_empty_parents(read, mark):
    dataset = read(f"id,parent,text\n1,{mark},a\n2,{mark},b\n3,,c\n4,1,d\n")
    assert links(dataset) == [[("1", None), ("4", "1")], [("2", None)], [("3", None)]]


def test_parent_0_in_a_thread_with_a_source_is_a_direct_reply(read):
    dataset = read("thread,id,parent,text\nt,1,,a\nt,2,0,b\n")
    assert links(dataset) == [[("1", None), ("2", "1")]]


def test_two_quotation_marks_do_not_swallow_the_rows_between(read):
    table = 'id,parent,text\n1,,"Mill shut\n2,1,Says who?\n3,,Snow was 2"\n4,,Calm\n'
    texts = [post.text for t in read(table.replace(",", "\t")).threads for post in t.posts]
    assert texts == ['"Mill shut', "Says who?", 'Snow was 2"', "Calm"]
    with pytest.raises(InputError, match="row 2: a quotation mark"):
        read(table)


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_cell_may_span_lines(read, delimiter):
    text = "Shut:\nmill, quay, and school\n1,000,000 lost"
    table = written([["id", "parent", "text"], ["1", "", text]], delimiter=delimiter)
    assert read(table).threads[0].source.text == text


def test_texts_alone_are_numbered_by_row(read):
    found = read("text\nMill shut, they say\nNone\n\nCalm\n").threads
    assert [(t.id, t.source.text) for t in found] == [
        ("1", "Mill shut, they say"),
        ("2", "None"),
        ("3", "Calm"),
    ]
    assert [t.label for t in read(",text,label\n0,a,fake\n1,b,real\n").threads] == ["fake", "real"]
    with pytest.raises(InputError, match="no parent column"):  # `Re` might be one
        read("Nr,Re,text\n1,,a\n2,1,b\n")
    assert len(read("Nr,Re,text\n1,,a\n2,1,b\n", columns={"parent": ""}).threads) == 2
    assert len(read("```\ntext,author,Nr\na,x,1\nb,y,2\n```\n").threads) == 2


def test_a_sum_of_labels_is_no_post(read):
    assert [t.label for t in read("text,label\na,1\nb,1\nTotal,2\n").threads] == ["1", "1"]


def test_a_long_cell_leaves_the_csv_limit_as_it_was(read):
    before = csv.field_size_limit()
    assert len(read(f"text\n{'x' * 200_000}\n").threads[0].source.text) == 200_000
    assert csv.field_size_limit() == before < 200_000


def test_mapped_columns(read, run):
    odd = CLEAN.replace("id,parent,text", 'N°,Answers,"Said, in full"', 1)
    columns = {"id": "N°", "parent": "answers", "text": "Said, in full"}
    assert read(odd, columns=columns).threads == read(CLEAN).threads
    assert read(odd, columns=columns | {"time": ""}).threads[0].source.time is None
    printed = run("data", "posts.csv", "--columns", "id=N°, parent=Answers,text=Said, in full")
    assert "Threads: 2" in printed


texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0"), max_size=9)


@given(st.lists(trees, min_size=1, max_size=4), texts, st.randoms(), st.booleans())
def test_any_order_any_text_and_any_gaps_account_for_every_post(read, graphs, text, rng, is_named):
    rows = [
        [f"{t}-{i}", f"{t}-{p}" if i else "", f"x{text}", f"{t}-0" if is_named else ""]
        for t, tree in enumerate(graphs)
        for i, p in enumerate(tree)
        if not t + i or rng.random() < 0.8
    ]
    parents = {row[0]: row[1] or None for row in rows}
    rows += rng.choices(rows, k=2)
    rng.shuffle(rows)
    dataset = read(written([["id", "parent", "text", "thread"], *rows]))
    assert sorted(post.id for t in dataset.threads for post in t.posts) == sorted(parents)
    assert dataset.report.posts_found == len(parents) + dataset.report.skipped_posts.total()
    for found in dataset.threads:
        assert found.source_missing == (parents[found.source.id] is not None)
        assert {(post.id[0], post.text) for post in found.posts} == {(found.id[0], f"x{text}")}
        for post in found.posts[1:]:
            given = parents[post.id]
            assert post.parent == (given if given in parents else found.source.id)
    if is_named:
        assert len(dataset.threads) == len({name[0] for name in parents})


def test_ids_need_only_be_unique_within_a_named_thread(read):
    dataset = read("thread,id,parent,text\na,0,,x 0\na,1,0,x 1\nb,0,,x 0\n")
    expected = [thread("a", parents=[-1, 0], text="x"), thread("b", text="x")]
    assert dataset.threads == expected


def test_a_missing_source_is_marked_through_conversion(read, tmp_path):
    [found] = read("id,parent,text\n2,1,a\n3,1,b\n").threads
    assert (found.id, found.source_missing, found.parents()) == ("1", True, [-1, 0])
    fhgraph.save([found], tmp_path / "t.jsonl")
    assert fhgraph.load(tmp_path / "t.jsonl") == [found] != [replace(found, source_missing=False)]


@pytest.mark.parametrize("shape", ["star", "chain"])
def test_a_thread_of_100_000_posts(read, detector, shape):
    rows = (f"{i},{0 if shape == 'star' else i - 1},reply\n" for i in range(99_999, 0, -1))
    [found] = read("id,parent,text\n" + "".join(rows) + "0,,source\n").threads
    assert len(found.posts) == 100_000 and not found.source_missing
    assert 0 < detector.explain([found])[0]["probabilities"]["rumour"] < 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "5,6,a\n6,5,b\n", "row 6: replies form a cycle"),
        (CLEAN + "5,5,a\n", "row 6: replies form a cycle"),
        ("thread,id,parent,text\nt,1,2,a\nt,2,1,b\n", "row 2: .*cycle"),
        ("thread,id,parent,text\nt,1,,a\nt,2,,b\n", "row 3: .*second post without a parent"),
        (CLEAN + "5.52783E+17,1,a\n", r"row 6: the id 5.52783E\+17 was rounded"),
        (CLEAN + "5,552783238415265792.0,a\n", "row 6: the parent .* was rounded"),
        (CLEAN + "5,1,a,real\n", "row 6: .*'real' here but 'fake' at .*row 2"),
        (CLEAN + "2,1,other\n", "row 6: post '2' differs"),
        (CLEAN + ",1,a\n", "row 6: the post has no id"),
        (CLEAN + "5,1,a,b,c,d\n", "row 6: 6 cells under 5"),
        (CLEAN + '5,1,"a\n6,1,b\n', "row 6: a quotation mark"),
        ("id,parent,text,date\n1,,a,01/02/2024\n", "row 2: .*--columns time="),
        (CLEAN + "5,#REF!,a\n", "row 6: .*spreadsheet error"),
        ("id,parent,text\n1,,\n2,1,\n", "text column is empty"),
        ("id,text\n1,a\n", "no parent column"),
        ("id,parent,text,Text\n1,,a,b\n", "two columns"),
        (CLEAN.encode() + "5,1,café".encode("cp1252"), "line 6: not UTF-8"),
        ("id,parent,text\n", "holds no threads"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_names_its_cause_and_row(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
