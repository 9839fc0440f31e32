"""Place and route: running nextpnr, following its log, and giving up on a design that will not route."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alnhdl.errors import CheckFailed
from alnhdl.progress import log, progress_bar
from alnhdl.tools.running import ToolFailed, run_tool

# The router rips connections up and tries again. A limit on that work, unlike one on time, gives the same
# verdict on every machine.
TRIES_PER_CONNECTION = 40

_LOGIC_CELLS = re.compile(r"(?:ICESTORM_LC|TRELLIS_COMB|LUT4): +(\d+)/")
_OVERUSED = re.compile(r"(\w+): +(\d+)/ *(\d+) +\d+%")
_CONNECTIONS = re.compile(r"Routing (\d+) arcs")
_ROUTER_ROW = re.compile(r"Info: +(\d+) \|[ \d]+\|[ \d]+\| +(\d+)\|")
_NO_PLACE = re.compile(
    r"Unable to (find|place)|[Ff]ailed to (expand|place|route|find a route)|Routing design failed"
)


class Congested(CheckFailed):
    """The chip has no room for the design's cells or wires."""

    def __init__(self, message: str, logic_cells: int) -> None:
        super().__init__(message)
        self.logic_cells = logic_cells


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

    def _read(self, line: str) -> None:
        if found := _LOGIC_CELLS.search(line):
            self.logic_cells = int(found[1])
            log.info(f"Placing {self.logic_cells:,} logic cells.")
        if (found := _OVERUSED.search(line)) and int(found[2]) > int(found[3]):
            raise Congested(
                f"takes {int(found[2]):,} {found[1]} cells of {int(found[3]):,}", self.logic_cells
            )
        if found := _CONNECTIONS.search(line):
            self.connections = self.bar.total = int(found[1])
            self.bar.set_description("routing", refresh=False)
            log.info(f"Routing {self.connections:,} connections.")
        if found := _ROUTER_ROW.match(line):
            tries, left = int(found[1]), int(found[2])
            self.bar.n = self.connections - left
            if left and tries > TRIES_PER_CONNECTION * max(self.connections, 2000):
                raise Congested(f"runs out of routing, with {left:,} connections left", self.logic_cells)


def place_and_route(command: list[str], folder: Path, *, native: bool, seconds: float | None) -> Routed:
    """Run a nextpnr command. Missed timing is in the report, and no error."""
    arguments = [word for word in command[1:] if word != "--quiet"]
    arguments += ["--timing-allow-fail", "--report", "report.json"]
    with progress_bar("placing", None, "connection") as bar:
        bar.miniters = 0
        follower = _Follower(bar)
        try:
            run_tool(command[0], arguments, folder, native=native, seconds=seconds, watch=follower)
        except ToolFailed as failure:
            if _NO_PLACE.search(failure.output):
                raise Congested(
                    "finds no place or route for some of its cells", follower.logic_cells
                ) from failure
            raise
    report = json.loads((folder / "report.json").read_bytes())
    fmax = min((clock["achieved"] for clock in report["fmax"].values()), default=float("inf"))
    return Routed(fmax, follower.logic_cells, report["critical_paths"])
