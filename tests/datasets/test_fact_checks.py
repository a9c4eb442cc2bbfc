import json

import pytest

from fhgraph import InputError
from fhgraph.datasets import fact_checks
from fhgraph.datasets.fact_checks import FactCheck

REVIEW = {
    "@type": "ClaimReview",
    "claimReviewed": "The dam has burst",
    "name": "No, it has not",
    "url": "https://example.org/dam",
    "reviewRating": {"@type": "Rating", "ratingValue": 1, "alternateName": "False"},
}
FOUND = {"title": "No, it has not", "url": "https://example.org/dam", "textualRating": "False"}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "checks").write_bytes(content.encode())
        return tmp_path / "checks"

    return write


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffID,Claim,Verdict\r\n1,"Eels, it is said, fly",False\r\n2,,\r\n\r\n',
        "id\tclaim\tverdict\n1\tEels, it is said, fly\tFalse\n1\tEels, it is said, fly\tFalse\n",
        '{"id": 1, "claim": "Eels, it is said, fly", "verdict": "False"}',
    ],
)
def test_tables(file, content):
    assert fact_checks.read(file(content)) == [
        FactCheck("1", "Eels, it is said, fly", None, "False")
    ]


@pytest.mark.parametrize(
    "content",
    [
        REVIEW,
        [REVIEW, REVIEW],
        {"@graph": [{"@type": "WebPage"}, REVIEW]},
        {"@type": "DataFeed", "dataFeedElement": [{"item": [REVIEW]}, {"item": None}]},
        REVIEW | {"claimReviewed": {"@value": "The dam has burst", "@language": "en"}},
        {"claims": [{"text": "The dam has burst", "claimReview": [FOUND]}], "nextPageToken": "x"},
    ],
)
def test_reviews(file, content):
    [check] = fact_checks.read(file(json.dumps(content, indent=2)))
    assert check[1:] == ("The dam has burst", "No, it has not", "False", "https://example.org/dam")


def test_claims_on_one_page_get_their_own_ids(file):
    checks = fact_checks.read(file(json.dumps([REVIEW, REVIEW | {"claimReviewed": "Eels fly"}])))
    assert len({check.id for check in checks}) == 2


@pytest.mark.parametrize(
    "content", ["", "id,text\n1,Hi", "id,parent,text,claim\n1,,Hi,c", '{"id": "1", "posts": []}']
)
def test_threads_are_not_taken_for_fact_checks(file, content):
    assert fact_checks.find(file(content)) is None
    with pytest.raises(InputError, match="no file of fact checks"):
        fact_checks.read(file(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("claim,verdict\na,b", "no id column"),
        ("id,claim\n,a", "row 2: the claim has no id"),
        ("id,claim\n1,a\n1,b", "two fact checks have the id '1'"),
        ("id,claim\n1,a, b", "more cells than headers"),
        ("id,claim\n", "no fact check with a claim"),
        ('{"claims": [', "not JSON"),
    ],
)
def test_bad_files(file, content, message):
    with pytest.raises(InputError, match=message):
        fact_checks.read(file(content))
