"""The bodies of requests and answers, from which the OpenAPI description is made."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

MOST = 10_000  # threads or verdicts in a request

# The readers of files check these, so that a thread means the same here as in a file.
Name = Annotated[str | int, SkipValidation]
Label = Annotated[str | float | bool | None, SkipValidation]


class Post(BaseModel):
    id: Name
    parent: Name | None = Field(description="The id of the post replied to; null for the source")
    text: str | None
    time: str | float | None = Field(None, description="ISO 8601, or Unix seconds")


class Thread(BaseModel):
    """As a line of the thread format, whose other fields may be there too."""

    id: Name
    posts: list[Post] = Field(min_length=1)


class _Closed(BaseModel):
    """A misspelt option is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", strict=True)


class PredictRequest(_Closed):
    threads: list[SkipValidation[Thread]] = Field(max_length=MOST)
    explain: bool = Field(False, description="Add the reasons for each score")
    fact_checks: bool | None = Field(
        None, description="Add the claims that a source matches; by default, if the server has any"
    )
    stories: bool = Field(False, description="Add each thread's story, among those of this request")
    ranked: bool = Field(False, description="Highest score first")
    precision: float | None = Field(None, description="Flag as many as keeps this precision")
    recall: float | None = Field(None, description="Flag as few as reaches this recall")
    base_rate: float | None = Field(None, description="The flagged class's share in live use")


def _added(option: str) -> Any:
    """A field that is absent, not null, without its option."""
    return Field(default_factory=lambda: None, description=f"Only with `{option}`")


class Effect(_Closed):
    id: str
    effect: float = Field(description="In log-odds")


class Phrase(_Closed):
    text: str
    start: int = Field(description="In code points of the source's text")
    end: int
    effect: float = Field(description="In log-odds")


class Neighbour(_Closed):
    id: str
    label: str | None
    similarity: float


class Reply(_Closed):
    id: str
    probability: float


class Stance(_Closed):
    counts: dict[str, int]
    denials: list[Reply]
    questions: list[Reply]


class FactCheck(_Closed):
    id: str
    claim: str
    score: float
    title: str | None = None
    verdict: str | None = None
    url: str | None = None


class Prediction(_Closed):
    """A record of fhgraph-predict."""

    id: str
    label: str
    probabilities: dict[str, float]
    task: str
    unfamiliar: bool | None
    source_missing: bool
    unreadable: bool
    replies_read: int
    replies: list[Effect] = _added("explain")
    nearest: list[Neighbour] | None = _added("explain")
    source_score: float = _added("explain")
    phrases: list[Phrase] = _added("explain")
    stance: Stance | None = _added("explain")
    fact_checks: list[FactCheck] = _added("fact_checks")
    story: str = _added("stories")


class Predictions(_Closed):
    predictions: list[Prediction]


class Verdict(_Closed):
    """On a thread of DATA, given by its `id`; or on any `thread`, given whole."""

    id: Name | None = None
    thread: SkipValidation[Thread | None] = None
    label: Label = Field(description="One of the model's labels; null withdraws the verdict")


class VerdictsRequest(_Closed):
    verdicts: list[Verdict] = Field(max_length=MOST)


class Stored(_Closed):
    stored: int = Field(description="How many verdicts and withdrawals are now on the disk")
    learning: bool = Field(description="False if the model's method cannot be updated")


class Saved(_Closed):
    folder: str
    version: int


class Health(_Closed):
    status: Literal["ok"]
    version: int = Field(description="0 at the start, and one more with each update")
    learning: bool = Field(description="Whether some verdict is still to be learnt")
    error: str | None = Field(description="Why the last update failed, if it did")
    can_learn: bool
    can_save: bool
    verdicts: int
    threads: int = Field(description="In DATA")
    method: str
    task: str
    labels: list[str]
    positive: str
    threshold: float
    base_rate: float | None


class Refusal(_Closed):
    detail: str = Field(description="The cause and the remedy, in one line")
