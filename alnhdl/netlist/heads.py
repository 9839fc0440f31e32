"""From the counters' outputs to the core's."""

from collections.abc import Sequence

from alnhdl.errors import require
from alnhdl.model import ArgMax, Labels, Level, Model
from alnhdl.netlist.cells import FALSE, TRUE, Word, constant_word
from alnhdl.netlist.comparators import at_least
from alnhdl.netlist.counters import add_up
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.tournament import Entrant, tournament


def counter_starts(model: Model) -> list[int]:
    """Return the constant that each score's counter must add. The head accounts for the rest of the bias."""
    lows = model.scorer.bounds[:, 0].tolist()
    if isinstance(model.head, Level):
        return [lows[0] % (1 << model.head.shift + model.head.width)]
    common = min(lows)
    return [0 if isinstance(model.head, Labels) else low - common for low in lows]


def head_outputs(
    logic: Logic, model: Model, counts: Sequence[Word], score_bits: int
) -> tuple[list[int], Entrant | None]:
    """Return the outputs, with `score_bits` of the winner's score and lead, and the winner if any."""
    head, bounds = model.head, model.scorer.bounds
    require(isinstance(head, ArgMax) or not score_bits, "--scores needs a model that picks one class")
    if isinstance(head, Labels):
        cuts = (head.thresholds - bounds[:, 0].astype(int)).tolist()
        return [at_least(logic, count, [cut])[cut] for count, cut in zip(counts, cuts, strict=True)], None
    if isinstance(head, Level):
        return _level(logic, head, counts[0], *bounds[0].tolist()), None
    entrants = [Entrant(count, constant_word(n, model.output_width)) for n, count in enumerate(counts)]
    winner = tournament(logic, entrants, runner_up=bool(score_bits))
    return [*winner.payload, *(_score_and_lead(logic, winner, score_bits) if score_bits else ())], winner


def _level(logic: Logic, head: Level, count: Word, lowest: int, highest: int) -> list[int]:
    """The bits above the output's say whether to clip. They read `in_range` where the score needs none."""
    top = head.shift + head.width
    in_range = -(lowest >> top)
    reaches = at_least(logic, count[top:], [in_range, in_range + 1])
    not_under = reaches[in_range] if lowest < 0 else TRUE
    over = reaches[in_range + 1] if highest >= 1 << top else FALSE
    bits = _resized(count, top)[head.shift :]
    return [logic.apply(lambda bit, keep, fill: keep & (bit | fill), bit, not_under, over) for bit in bits]


def _score_and_lead(logic: Logic, winner: Entrant, width: int) -> list[int]:
    best = _resized(winner.score, width)
    less_second = [bit ^ 1 for bit in _resized(winner.runner_up, width)]
    terms = [(bit, 1 << place) for word in (best, less_second) for place, bit in enumerate(word)]
    return best + _resized(add_up(logic, terms, 1).bits, width)


def _resized(word: Word, width: int) -> list[int]:
    return [*word, *[FALSE] * width][:width]
