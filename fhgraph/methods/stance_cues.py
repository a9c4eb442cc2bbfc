"""What marks a stance in a post's spelling. A mean over tokens blurs a lone "not" or "?".

The words are English, and model-written. In another language they are absent, and so get no weight.
"""

import re
import unicodedata
from functools import lru_cache
from math import log1p
from typing import NamedTuple

from fhgraph.text import normalise, words

_READ = 1000  # characters of a post
_LONG = 40  # words, which no tweet of the training data had

# A saved model has a weight for each, in this order.
_CUES = {
    "asks": r"[?؟]",
    "ends by asking": r"[?؟]$",
    "links": r"\bhttp\b",
    "exclaims": r"!",
    "tags": r"#",
    "mentions": r"@user",
    "quotes": r'^\W*(?:rt|mt)\b|["“]@user|\brt @user',
    "addresses": r"\b(?:you|your|u)\b",
    "negates": r"\b(?:not|no|never|none|nothing|nobody|nope|nah|cannot|neither)\b|n't\b"
    r"|\b(?:do|did|is|was|does|ca|wo|are|has)nt\b",
    "calls false": r"\b(?:fake|false|hoax|debunk|photoshop|fabricat|mislead|misinform)"
    r"|\b(?:lies?|liars?|lying|lied|untrue|made up|bogus|myth|bullshit|bs|nonsense|rubbish|snopes"
    r"|incorrect|inaccurate|wrong|propaganda|satire)\b"
    r"|(?:not|n't) (?:\w+ )?(?:true|real|correct|accurate|believe|happen)",
    "doubts": r"\b(?:doubt|speculat|alleged)"
    r"|\b(?:unconfirmed|unverified|rumou?rs?|unlikely|impossible|supposedly|evidence|proof|facts?)\b",
    "corrects": r"^\W*(?:no|nope|not|wrong|um+|uh+)\b"
    r"|\b(?:actually|correction|delete|retract\w*|stop)\b",
    "asks for proof": r"\b(?:sources?|confirm\w*|verif\w*|true|real|really|sure|link)\b[^.!]*\?",
    "opens a question": r"(?:^|[.!?] )\W*(?:who|what|where|when|why|how|is|are|was|were|do|does"
    r"|did|has|have|can|any\w*)\b",
    "accepts": r"\b(?:yes|yep|yeah|exactly|agreed?|indeed|confirmed|breaking|rip|pray\w*|thoughts"
    r"|sad|terrible|awful|horrible|omg)\b",
}
_PATTERNS = list(map(re.compile, _CUES.values()))


class Cues(NamedTuple):
    marks: tuple[float, ...]  # each of the cues, and then measures of length and of capitals
    asks: bool
    links: bool
    length: float
    words: frozenset[str]


@lru_cache(1 << 12)  # a post is in several subgraphs
def cues(text: str) -> Cues:
    post = unicodedata.normalize("NFKC", normalise(text[:_READ])).replace("\u2019", "'")
    lower, own = post.casefold(), words(post)
    found = {name: bool(p.search(lower)) for name, p in zip(_CUES, _PATTERNS, strict=True)}
    length, capitals = log1p(len(own)), sum(map(str.isupper, post)) / (1 + len(post))
    marks = (*found.values(), length, len(own) > _LONG, not post, capitals)
    longer = frozenset(word for word in own if len(word) > 2)
    return Cues(marks, found["asks"], found["links"], length, longer)
