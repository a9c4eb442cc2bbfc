"""Texts to token ids. BERT's tokenizer runs from its file, which spares importing transformers."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from fhgraph.runtime.hub import VOCABULARIES, ModelFiles, load_tokenizer, loading

_BERT = ("BertTokenizer", "BertTokenizerFast")
_UNLIMITED = 10**9


class AnyTokenizer:
    def __init__(self, files: ModelFiles) -> None:
        self._tokenizer = load_tokenizer(files)
        self._special = set(self._tokenizer.all_special_ids)

    def __call__(self, texts: list[str], limit: int, special: bool = True) -> list[list[int]]:
        """At most `limit` ids for each text, with those that open and close it if `special`."""
        return self._tokenizer(
            texts,
            add_special_tokens=special,
            truncation=True,
            max_length=min(limit, self._tokenizer.model_max_length),
            return_attention_mask=False,
            return_token_type_ids=False,
        ).input_ids

    def prompt_length(self, prompt: str) -> int:
        """How many of a post's tokens come before its own text."""
        [ids] = self([prompt], _UNLIMITED)
        return len(ids) - (ids[-1] in self._special)

    def __len__(self) -> int:
        return len(self._tokenizer)


class BertTokenizer(AnyTokenizer):
    def __init__(self, tokenizer: Any, settings: dict[str, Any]) -> None:
        self._tokenizer, self._special = tokenizer, set(tokenizer.encode("").ids)
        self._longest = settings.get("model_max_length") or _UNLIMITED

    def __call__(self, texts: list[str], limit: int, special: bool = True) -> list[list[int]]:
        limit = min(limit, self._longest)
        found = self._tokenizer.encode_batch_fast(texts, add_special_tokens=special)
        if special:
            return [ids[:-1][: max(1, limit - 1)] + ids[-1:] for ids in (one.ids for one in found)]
        return [one.ids[:limit] for one in found]

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()


def open_tokenizer(files: ModelFiles) -> AnyTokenizer:
    settings = files.json("tokenizer_config.json") if _file(files) else {}
    if settings.get("tokenizer_class") in _BERT and _agrees(found := from_file(files), settings):
        return BertTokenizer(found, settings)
    return AnyTokenizer(files)


def from_file(files: ModelFiles) -> Any:
    """The model's tokenizer.json, without padding or truncation; None if it has none."""
    if not (path := _file(files)):
        return None
    with loading(files.name):
        return _parsed(path, path.stat().st_ctime_ns)


def _file(files: ModelFiles) -> Path | None:
    path = files.path(*VOCABULARIES)
    return path if path and path.name == "tokenizer.json" else None


@lru_cache(maxsize=2)
def _parsed(path: Path, changed: int) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _agrees(tokenizer: Any, settings: dict[str, Any]) -> bool:
    """Transformers builds BERT's tokenizer from its settings, which the file may contradict."""
    normaliser = {
        "lowercase": settings.get("do_lower_case", True),
        "strip_accents": settings.get("strip_accents"),
        "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        "clean_text": True,
    }
    ends = [settings.get("cls_token", "[CLS]"), settings.get("sep_token", "[SEP]")]
    return (
        all(getattr(tokenizer.normalizer, name, ...) == value for name, value in normaliser.items())
        and type(tokenizer.pre_tokenizer).__name__ == "BertPreTokenizer"
        and tokenizer.encode("").tokens == ends
        and settings.get("truncation_side", "right") == "right"
    )
