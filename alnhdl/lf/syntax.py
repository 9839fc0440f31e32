"""An lf program's text as statements, each of which remembers where it stood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from alnhdl.errors import InputError

SECTIONS = {
    "tree": ("size", "min correct", "max epochs", "vote", "save tree to", "load tree from"),
    "function": (
        "domain dimension", "codomain dimension", "coding", "quantization", "smallest", "largest",
        "training set size", "training set", "test set size", "test set",
    ),
}  # fmt: skip
_SECTION_OF = {name: section for section, names in SECTIONS.items() for name in names}
_TAKES_A_FILE = ("save tree to", "load tree from")

_TOKEN = re.compile(
    r"""
      (?P<comment> \#.* )
    | (?P<pair>    [0-9]++ [ \t]*+ : [ \t]*+ [0-9]++ (?![^\s\#]) )
    | (?P<number>  [-+]?+ (?: [0-9]++ \.?+ [0-9]*+ | \.[0-9]++ ) (?: [eE] [-+]?+ [0-9]++ )?+ (?![^\s\#]) )
    | (?P<word>    [A-Za-z]++ (?![^\s\#="]) )
    | (?P<file>    "[^"\n\0]*+" )
    | (?P<equals>  = )
    | (?P<junk>    [^\s\#]+ )
    """,
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    column: int

    @property
    def shown(self) -> str:
        return "the end of the file" if self.kind == "end" else repr(self.text[:40])


class Statement(NamedTuple):
    start: Token
    values: list[Token]


@dataclass
class Source:
    name: str
    sections: dict[str, Token] = field(default_factory=dict)
    statements: dict[str, Statement] = field(default_factory=dict)

    def error(self, token: Token, message: str) -> InputError:
        return InputError(f"{self.name}: line {token.line}, column {token.column}: {message}")

    def require(self, condition: object, token: Token, message: str) -> None:
        if not condition:
            raise self.error(token, message)

    def __contains__(self, name: str) -> bool:
        return name in self.statements

    def __getitem__(self, name: str) -> Statement:
        section = _SECTION_OF[name]
        self.require(name in self, self.sections[section], f"the {section} section needs `{name}`")
        return self.statements[name]


def read_statements(text: str, name: str) -> Source:
    source, tokens, section = Source(name), _tokens(text), None
    token = next(tokens)
    while token.kind != "end":
        if token.text in SECTIONS:
            source.require(token.text not in source.sections, token, f"a second {token.text} section")
            source.sections[section := token.text], token = token, next(tokens)
            continue
        start, (keyword, token) = token, _keyword(source, token, tokens)
        home = _SECTION_OF[keyword]
        source.require(section == home, start, f"`{keyword}` belongs in the {home} section")
        if keyword in source:
            raise source.error(start, f"`{keyword}` was already given on line {source[keyword].start.line}")
        if keyword in _TAKES_A_FILE:
            source.require(token.kind == "file", token, f"expected a file name in quotes, not {token.shown}")
            values, token = [token], next(tokens)
        else:
            source.require(token.kind == "equals", token, f"expected = after `{keyword}`, not {token.shown}")
            values = []
            while (token := next(tokens)).kind in ("number", "pair"):
                values.append(token)
            expected = "bits:step" if keyword == "coding" else "a number"
            ends_well = token.kind in ("word", "end") and (values or keyword.endswith(" set"))
            source.require(ends_well, token, f"expected {expected}, not {token.shown}")
        source.statements[keyword] = Statement(start, values)
    for section in SECTIONS:
        source.require(section in source.sections, token, f"the program has no {section} section")
    return source


def _keyword(source: Source, start: Token, tokens: Iterator[Token]) -> tuple[str, Token]:
    """Return the statement's name that begins at `start`, and the token after it."""
    source.require(start.kind == "word", start, f"expected a statement, not {start.shown}")
    phrase, token = start.text, next(tokens)
    while token.kind == "word" and any(
        f"{name} ".startswith(f"{phrase} {token.text} ") for name in _SECTION_OF
    ):
        phrase, token = f"{phrase} {token.text}", next(tokens)
    if phrase not in _SECTION_OF:
        phrase = (f"{phrase} {token.text}" if token.kind == "word" and token.line == start.line else phrase)[
            :40
        ]
        near = get_close_matches(phrase.lower(), [*SECTIONS, *_SECTION_OF], 1)
        raise source.error(
            start, f"there is no statement `{phrase}`" + "".join(f"; did you mean `{n}`?" for n in near)
        )
    return phrase, token


def _tokens(text: str) -> Iterator[Token]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        for match in _TOKEN.finditer(line):
            if match.lastgroup != "comment":
                yield Token(str(match.lastgroup), match[0], number, match.start() + 1)
    yield Token("end", "", len(lines), len(lines[-1]) + 1)
