"""From label columns to a task and its targets."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from alnhdl import limits
from alnhdl.data.dataset import Reading
from alnhdl.data.formats import listing
from alnhdl.errors import InputError, require
from alnhdl.model import Model
from alnhdl.progress import log

FEW_CLASSES = 20

_BITS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1, "n": 0, "y": 1}
_WHOLE = re.compile(r"(-?\d{1,18})([.,]0*)?", re.ASCII)


def default_task(numbers: np.ndarray | None, named_as_class: bool) -> str:
    """Choose the task for one label column. `numbers` is None if it holds text."""
    if numbers is None:
        return "classify"
    values, counts = np.unique(numbers, return_counts=True)
    if not np.all(values == np.floor(values)) or len(values) > max(len(numbers) // 2, 2):
        return "regress"
    # A quantity has rare values in its tails; many classes are usually of like size.
    even = counts.min() >= max(counts.max() / 3, 3) and float(values[-1]) - float(values[0]) < 2 * len(values)
    many = len(values) <= limits.CLASSES and (named_as_class or even)
    return "classify" if len(values) <= FEW_CLASSES or many else "regress"


def spelled(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the distinct labels as texts, and each row's index into them."""
    if labels.dtype.kind == "O":
        places: dict[str, int] = {}
        which = np.array([places.setdefault(label, len(places)) for label in labels], np.int64)
        return [str(label) for label in places], which
    values, which = np.unique(labels, return_inverse=True)
    return [
        (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
        for value in values
    ], which


def class_targets(labels: np.ndarray, reading: Reading) -> np.ndarray:
    """Give each class one spelling. Plain whole numbers become integers, so that they sort as numbers."""
    if labels.dtype.kind in "biuf":
        limits.at_most(
            len(np.unique(labels)), limits.CLASSES, "classes (for a quantity, pass --task regress)"
        )
        return labels
    texts, which = spelled(labels)
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    keys = [_key(text, reading.label_case != "keep") for text in texts]
    for key, text, count in zip(keys, texts, np.bincount(which).tolist(), strict=True):
        groups[key][text] += count
    limits.at_most(len(groups), limits.CLASSES, "classes (for a quantity, pass --task regress)")
    usual = {key: _usual_spelling(spellings, reading) for key, spellings in groups.items()}
    sizes = {usual[key]: spellings.total() for key, spellings in groups.items()}
    if (lone := [name for name, size in sizes.items() if size == 1]) and np.median([*sizes.values()]) >= 10:
        log.warning(f"Only one row has each of the labels {listing(lone)}; check that they are not mistakes.")
    names = [usual[key] for key in keys]
    if all(name == _whole(name) for name in names):
        return np.array([int(name) for name in names])[which]
    return np.array(names, object)[which]


def _whole(text: str) -> str | None:
    """Return 7 for 7 and 7.0, but not for 007, which is a name."""
    match = _WHOLE.fullmatch(text)
    return match[1] if match and match[1] == str(int(match[1])) else None


def _key(text: str, caseless: bool) -> str:
    """What two spellings of one class have in common."""
    if whole := _whole(text):
        return whole
    text = re.sub(" +", " ", unicodedata.normalize("NFKC", text))
    return text.casefold() if caseless else text


def _usual_spelling(spellings: Counter[str], reading: Reading) -> str:
    usual, count = min(spellings.items(), key=lambda item: (-item[1], item[0]))
    if len(spellings) == 1:
        return usual
    by_case = len({_key(text, False) for text in spellings}) > 1
    if (
        by_case
        and not reading.label_case
        and (sum(map(str.isalpha, usual)) < 3 or count <= 0.6 * spellings.total())
    ):
        raise InputError(
            f"the labels {listing(spellings)} differ only in letter case; pass --label-case merge if they"
            " are one class, or --label-case keep if they are not"
        )
    hint = " (--label-case keep would keep them apart)" if by_case else ""
    log.warning(f"Reading the labels {listing(set(spellings) - {usual})} as {usual!r}{hint}.")
    return usual


def model_classes(labels: np.ndarray, model: Model) -> np.ndarray:
    """Spell labels as the model's answers are. One that it never saw stays as it is, and counts as wrong."""
    texts, which = spelled(labels)
    values = model.class_values.tolist()
    exact = dict(zip(model.classes, values, strict=True))
    keys = Counter(_key(name.strip(), True) for name in model.classes)
    loose = {key: value for name, value in exact.items() if keys[key := _key(name.strip(), True)] == 1}
    if any(name.isalpha() and len(name) == 1 for name in model.classes):
        loose = {}  # `a` is not a stray `A`
    matched = [exact.get(text, loose.get(_key(text, True))) for text in texts]
    if unseen := [text for text, value in zip(texts, matched, strict=True) if value is None]:
        known = f"its classes are {listing(model.classes)}"
        require(len(unseen) < len(texts), f"the model knows none of the labels {listing(unseen, 4)}; {known}")
        log.warning(f"The model never saw the labels {listing(unseen)}; their rows count as wrong.")
        return np.array(
            [text if value is None else value for text, value in zip(texts, matched, strict=True)], object
        )[which]
    return np.array(matched, model.class_values.dtype)[which]


def label_bits(columns: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    limits.at_most(len(columns), limits.CLASSES, "labels")
    bits = []
    for column, name in zip(columns, names, strict=True):
        texts, which = spelled(column)
        values = [_BITS.get(_key(text, True)) for text in texts]
        if None in values:
            odd = texts[values.index(None)][:60]
            raise InputError(f"each of several labels is 0 or 1, but {name!r} has {odd!r}; see --label")
        bits.append(np.array(values, np.uint8)[which])
    return np.stack(bits, 1)


def report_unlabelled(labelled: np.ndarray, first: str) -> None:
    require(labelled.any(), "no row has a label")
    if count := int(np.count_nonzero(~labelled)):
        log.warning(f"Leaving out {count:,} row{'s' * (count != 1)} without a label, the first at {first}.")
