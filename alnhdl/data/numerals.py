"""The ways in which people and spreadsheets write numbers."""

import re
import unicodedata
from collections.abc import Iterable

# Among numbers these mean "no value"; among texts they may be real categories.
NO_NUMBER = re.compile(r"[-–—.?]+|none|nil|n[/.]?a\.?|null|nan|missing|\\n|#[\w/]+[!?]", re.IGNORECASE)

_SPACERS = " '’"


def _style(point: str, grouper: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{grouper}{_SPACERS}]\d{{3}})+"
    return re.compile(rf"[-+]?((({whole})([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.A)


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}
_SIGNS = re.compile(r"^'|[$€£¥] ?| ?[$€£¥%]$")
_NEGATIVE = re.compile(r"\((\d[\d,]*\.\d+)\)|(\d[\d.,]*)-")  # as accountants write it
_UNIT = re.compile(r"(?<=\d) ?[^\d\s.,]{1,8}$")


def bare(text: str) -> str:
    """Drop a currency or percent sign, and spell digits and a minus plainly."""
    text = _SIGNS.sub("", unicodedata.normalize("NFKC", text).replace("−", "-"))
    return f"-{negative[1] or negative[2]}" if (negative := _NEGATIVE.fullmatch(text)) else text


def without_unit(texts: list[str]) -> list[str]:
    """Drop a unit that every text ends in."""
    units = {unit[0].strip() if (unit := _UNIT.search(text[-12:])) else None for text in texts}
    return [_UNIT.sub("", text) for text in texts] if len(units) == 1 and None not in units else texts


def marks_of(text: str) -> str:
    """Return the decimal marks under which `text` is a number."""
    return "".join(mark for mark, style in _STYLES.items() if style.fullmatch(text))


def is_number(text: str) -> bool:
    return bool(_STYLES["."].fullmatch(text) or (len(text) < 400 and marks_of(bare(text))))


def marks_needed(marks: Iterable[str]) -> set[str]:
    """From several texts' `marks_of`, return those without which one would not be a number."""
    return {mark for mark in marks if len(mark) == 1}


def plain(text: str, mark: str) -> str:
    """Spell a number as Python does."""
    return re.sub(rf"[{'.' if mark == ',' else ','}{_SPACERS}]|^\+", "", text).replace(",", ".")
