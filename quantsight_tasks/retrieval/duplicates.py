"""Telling copies of a text from texts that only share a template."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence

from datasketch import MinHash, MinHashLSH

from quantsight_tasks.parsing.numbers import plain_text
from quantsight_tasks.parsing.units import SCALE_WORDS

SIMILARITY = 0.8
SHINGLE_WORDS = 3
# Below this, the numbers are too few to tell one place's report from another's.
SHORT_TEXT_WORDS = 100

# 20 bands of 5 offer a pair at the threshold for comparison 99.96% of the time.
_BANDS, _ROWS = 20, 5
_BLANK = MinHash(num_perm=_BANDS * _ROWS)
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "dozen dozens"
)
_SPELLED = frozenset(_NUMBER_WORDS.split()) | SCALE_WORDS.keys()
_TOKEN = re.compile(r"(?<![\w%])-\d+(?:[.,]\d+)*|\d+(?:[.,]\d+)*|[^\W\d]+")


def numbers_signature(text: str) -> str:
    """Equal for texts that hold the same numbers in the same order."""
    numbers = [token for token in tokens(text) if token[-1].isdigit() or token in _SPELLED]
    return hashlib.sha256(" ".join(numbers).encode()).hexdigest()[:16]


def find_copies(keys: Sequence[str], text_of: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """Yield (copy, original) for each text that repeats an earlier one which was itself kept.

    MinHash only proposes pairs; the texts decide.
    """
    kept = MinHashLSH(num_perm=_BANDS * _ROWS, params=(_BANDS, _ROWS))
    for key in keys:
        text = text_of(key)
        shingles = _shingles(text)
        sketch = _BLANK.copy()
        sketch.update_batch([shingle.encode() for shingle in shingles])
        for candidate in sorted(kept.query(sketch)):
            if _is_copy(text, text_of(candidate)):
                yield key, candidate
                break
        else:
            kept.insert(key, sketch)


def _is_copy(one: str, other: str) -> bool:
    if tokens(one) == tokens(other):
        return True
    shorter, longer = sorted((one, other), key=len)
    if len(shorter.split()) < SHORT_TEXT_WORDS and _names(shorter) not in _names(longer):
        return False
    ours, theirs = _shingles(one), _shingles(other)
    return len(ours & theirs) >= SIMILARITY * len(ours | theirs)


def _names(text: str) -> str:
    return "".join(f" {word} " for word in _TOKEN.findall(text) if word[0].isupper())


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(plain_text(text).casefold())


def _shingles(text: str) -> set[str]:
    words = tokens(text)
    starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
    return {" ".join(words[start : start + SHINGLE_WORDS]) or text for start in starts}
