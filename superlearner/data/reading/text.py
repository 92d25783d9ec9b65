"""Text as people type it: stray spaces, letter case, and the spellings of a gap or an answer."""

import re
import unicodedata
from typing import Any

import numpy as np

# As programs write them. Among labels the case counts, since "Na" and "Null" may be names.
GAPS = frozenset(
    ("", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null")
)
TRUTHS = {"false": 0.0, "true": 1.0}
_ANSWERS = {"no": False, "n": False, "false": False, "0": False}
_ANSWERS |= {"yes": True, "y": True, "true": True, "1": True}
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def tidy(text: Any) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(text))).split())


def folded(text: Any) -> str:
    """Equal for two spellings of one name or label."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def label_of(value: Any) -> str:
    """A value as a label. A gap makes many programs turn the code 3 into 3.0, so both are "3"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = tidy(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def answer(value: Any) -> bool | None:
    """Whether a label says yes, as 1 and True do, or no; None if it says neither."""
    return _ANSWERS.get(folded(label_of(value)))
