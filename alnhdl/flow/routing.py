"""Place and route: running nextpnr, following its log, and giving up on a design that will not route."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alnhdl.errors import CheckFailed
from alnhdl.progress import log, progress_bar
from alnhdl.tools.running import ToolFailed, run_tool

# An iCE40 runs out of wires first. Spread-out cells and the negotiating router fit far more on it.
_OPTIONS = {"nextpnr-ice40": ["--router", "router2", "--placer-heap-beta", "0.5"]}
# Amaranth still spells the Gowin command for a nextpnr that has been replaced.
_RENAMED, _GOWIN_OPTIONS = {"nextpnr-gowin": "nextpnr-himbaechel-gowin"}, ("--family", "--cst")
# Limits on the routers' work, unlike one on time, give the same verdict on every machine.
TRIES_PER_CONNECTION = 40  # router1
MOST_ROUNDS = 1500  # router2
_GRACE_ROUNDS, _CLASHES_BY_ROUNDS = 50, 12_000  # a run that ends well keeps their product below this

_LOGIC_CELLS = re.compile(r"(?:ICESTORM_LC|TRELLIS_COMB|LUT4): +(\d+)/")
_OVERUSED = re.compile(r"(\w+): +(\d+)/ *(\d+) +\d+%")
_CONNECTIONS = re.compile(r"Routing (\d+) arcs")
_ROUTER_ROW = re.compile(r"Info: +(\d+) \|[ \d]+\|[ \d]+\| +(\d+)\|")
_ROUTER_ROUND = re.compile(r"iter=(\d+) wires=\d+ overused=(\d+)")
_NO_PLACE = re.compile(
    r"Unable to (find|place)|[Ff]ailed to (expand|place|route|find a route)|Routing design failed"
)


class Congested(CheckFailed):
    """The chip has no room for the design's cells or wires."""

    def __init__(self, message: str, logic_cells: int, *, narrowly: bool = False) -> None:
        super().__init__(message)
        self.logic_cells, self.narrowly = logic_cells, narrowly


@dataclass(frozen=True)
class Routed:
    fmax_mhz: float  # of the slowest clock
    logic_cells: int
    critical_paths: list[Any]


class _Follower:
    """Reads nextpnr's output as it comes."""

    def __init__(self, bar: Any) -> None:
        self.bar, self.unfinished = bar, ""
        self.logic_cells = self.connections = 0

    def __call__(self, news: str) -> None:
        *lines, self.unfinished = (self.unfinished + news).split("\n")
        for line in lines:
            self._read(line)
        self.bar.update(0)

    def _say(self, note: str) -> None:
        self.bar.clear()
        log.info(note)

    def _read(self, line: str) -> None:
        if found := _LOGIC_CELLS.search(line):
            self.logic_cells = int(found[1])
            self._say(f"Placing {self.logic_cells:,} logic cells.")
        if (found := _OVERUSED.search(line)) and int(found[2]) > int(found[3]):
            raise Congested(
                f"takes {int(found[2]):,} {found[1]} cells of {int(found[3]):,}", self.logic_cells
            )
        if (found := _CONNECTIONS.search(line)) and int(found[1]):
            self.connections = self.bar.total = int(found[1])
            self.bar.desc, self.bar.bar_format = "routing", None
            self._say(f"Routing {self.connections:,} connections.")
        if found := _ROUTER_ROW.match(line):
            tries, left = int(found[1]), int(found[2])
            self.bar.n = self.connections - left
            if left and tries > TRIES_PER_CONNECTION * max(self.connections, 2000):
                raise Congested(f"runs out of routing, with {left:,} connections left", self.logic_cells)
        if found := _ROUTER_ROUND.search(line):
            rounds, clashes = int(found[1]), int(found[2])
            self.bar.bar_format = f"routing: round {rounds}, {clashes:,} wires still shared, {{elapsed}}"
            if rounds == 1:
                self._say("Routing.")
            stalled = rounds >= _GRACE_ROUNDS and rounds * clashes > _CLASHES_BY_ROUNDS
            if clashes and (stalled or rounds > MOST_ROUNDS):
                shortage = f"runs out of routing, with {clashes:,} of its wires wanted twice"
                raise Congested(shortage, self.logic_cells, narrowly=not stalled)


def nextpnr_command(planned: list[str], *, tuned: bool = True) -> list[str]:
    """Return our form of the command in Amaranth's build plan."""
    given, words = iter(planned), []
    for word in given:
        if word in _GOWIN_OPTIONS:
            words += ["--vopt", f"{word[2:]}={next(given)}"]
        elif word != "--quiet":
            words.append(_RENAMED.get(word, word))
    options = _OPTIONS.get(words[0], []) if tuned else []
    return [*words, *options, "--timing-allow-fail", "--report", "report.json"]


def place_and_route(command: list[str], folder: Path, *, native: bool, seconds: float | None) -> Routed:
    """Run a `nextpnr_command`. Missed timing is in the report, and no error."""
    with progress_bar("placing", None, "connection") as bar:
        bar.miniters, bar.bar_format = 0, "{desc}: {elapsed}"
        follower = _Follower(bar)
        try:
            run_tool(command[0], command[1:], folder, native=native, seconds=seconds, watch=follower)
        except ToolFailed as failure:
            if "ERROR: PLL" in failure.output:
                advice = "The package may have no PLL, or the board file may need `clock_on_pll_pad` changed"
                raise CheckFailed(f"{failure}\n{advice}; without --clock none is used.") from failure
            if _NO_PLACE.search(failure.output):
                raise Congested(
                    "finds no place or route for some of its cells", follower.logic_cells
                ) from failure
            raise
    report = json.loads((folder / "report.json").read_bytes())
    fmax = min((clock["achieved"] for clock in report["fmax"].values()), default=float("inf"))
    return Routed(fmax, follower.logic_cells, report["critical_paths"])
