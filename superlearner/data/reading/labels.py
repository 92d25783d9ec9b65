"""When two spellings are one label."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from superlearner.data.reading.numerals import number
from superlearner.data.reading.text import TRUTHS, folded, label_of

_GENOTYPE = re.compile(r"(?:([^\W\d])[/| ]?\1[ ,;]?)+")  # Pairs of one letter: aa, a/a, aabb.


def natural_order(label: str) -> tuple[bool, float, str, str]:
    """Numbers by size, then words whatever their case."""
    value = number(label)
    return value is None, value or 0.0, label.casefold(), label


def _case_is_meaning(key: str, keys: set[str]) -> bool:
    """As in the genotypes AA, Aa and aa or the alleles A and a, unlike in M, m and F."""
    lone_letter = len(key) == 1 and sum(len(other) == 1 for other in keys) == 1
    return lone_letter or _GENOTYPE.fullmatch(key) is not None


def merge_cases(labels: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Each label in its commonest spelling."""
    totals: Counter[str] = Counter()
    for label, count in zip(labels, counts, strict=True):
        totals[label] += count
    keys = {label: folded(label) for label in totals}
    spelling = {keys[label]: label for label in sorted(totals, key=lambda k: (totals[k], k))}
    if len(spelling) in (1, len(keys)):  # If nothing else differs, the case must be the meaning.
        return list(labels)
    distinct = set(spelling)
    respelled = {
        label: spelling[key]
        for label, key in keys.items()
        if label != spelling[key] and not _case_is_meaning(key, distinct)
    }
    return [respelled.get(label, label) for label in labels]


def match_labels(cells: Sequence[Any], known: Sequence[str]) -> list[str | None]:
    """The known label that each cell means: as typed, in another case, or as the same number."""
    exact = set(known)
    found = [next((k for k in (str(cell), label_of(cell)) if k in exact), None) for cell in cells]
    if None not in found:
        return found
    keys = set(map(folded, known))

    def caseless(cell: Any) -> str | None:
        key = folded(label_of(cell))
        return None if _case_is_meaning(key, keys) else key

    def amount(cell: Any) -> float | None:
        return TRUTHS.get(folded(cell), number(label_of(cell)))

    for key_of in (caseless, amount):
        only = _unambiguous(known, key_of)
        pairs = zip(found, cells, strict=True)
        found = [only.get(key_of(cell)) if label is None else label for label, cell in pairs]
    return found


def _unambiguous(labels: Sequence[str], key_of: Callable[[Any], Hashable]) -> dict[Hashable, str]:
    keys = [key_of(label) for label in labels]
    counts = Counter(keys)
    pairs = zip(keys, labels, strict=True)
    return {key: label for key, label in pairs if key is not None and counts[key] == 1}
