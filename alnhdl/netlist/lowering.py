"""A model as a netlist: encoder, nodes, counters and head."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alnhdl.errors import require
from alnhdl.model import Model, Nearest, Ratio, Tables, Test, Trees, Votes
from alnhdl.model.collapse import collapse
from alnhdl.model.encoder import NOISE_BITS
from alnhdl.netlist.cells import FALSE, Netlist, constant_word, input_net
from alnhdl.netlist.comparators import at_least
from alnhdl.netlist.counters import add_up, add_up_each
from alnhdl.netlist.encoder import encoder_bits, next_noise, noise_word
from alnhdl.netlist.family import Family
from alnhdl.netlist.heads import counter_starts, head_outputs
from alnhdl.netlist.heap import Sum, Term
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.mapping import map_cells, merge_gates
from alnhdl.netlist.tournament import Entrant, tournament
from alnhdl.netlist.wide_gates import gate_tree

MAX_STORED_BITS = 1 << 15  # past this, a nearest-match scorer belongs in block RAM


class Search(NamedTuple):
    """One nearest-match neuron: how many synapses agree with each pattern, and the best of them."""

    agreements: list[Sum]
    winner: Entrant


class Lowered(NamedTuple):
    """The netlist, and where each value of the model is to be found in it, for `prove` to check.

    The inputs are the row (or the encoder's bits) and then the noise register. The outputs are
    `out_data`, then the score and the lead if they were asked for.
    """

    netlist: Netlist
    logic: Logic  # also defines the gates that were merged away
    signals: list[int]
    searches: list[Search]
    scores: list[Sum]
    winner: Entrant | None


def is_all_logic(model: Model) -> bool:
    """Tell whether the model has a parallel form."""
    scorer = model.scorer
    small = isinstance(scorer, Nearest) and scorer.pins.size * len(scorer.values) <= MAX_STORED_BITS
    return (small or isinstance(scorer, Votes)) and not isinstance(model.head, Ratio)


def lower(model: Model, family: Family, *, encoded: bool = False, score_bits: int = 0) -> Lowered:
    """Map a model to a family's cells. If `encoded`, the inputs are the encoder's bits and not the row."""
    require(is_all_logic(model), f"this {model.kind} model has no parallel form: it needs block RAM")
    width = len(model.encoder) if encoded else model.layout.width
    logic = Logic(family, width + NOISE_BITS)
    noise, encoder = noise_word(width), model.encoder
    if encoded:
        tests = enumerate(zip(encoder.tests.tolist(), encoder.operands.tolist(), strict=True))
        signals = [FALSE, *(noise[bit] if test == Test.NOISE else input_net(n) for n, (test, bit) in tests)]
    else:
        signals = [FALSE, *encoder_bits(logic, encoder, model.layout, noise)]

    logic.part = "nodes"
    for layer in model.layers:
        if isinstance(layer, Tables):
            _add_tables(logic, layer, signals)
        else:
            _add_trees(logic, layer, signals)

    logic.part = "counters"
    searches = _searches(logic, model.scorer, signals) if isinstance(model.scorer, Nearest) else []
    scores = _counters(logic, _score_terms(model, signals, searches), counter_starts(model))

    logic.part = "head"
    outputs, winner = head_outputs(logic, model, [score.bits for score in scores], score_bits)
    return Lowered(map_cells(logic, outputs), logic, signals, searches, scores, winner)


def noise_step(family: Family) -> Netlist:
    """Return the logic from the noise register to its next value."""
    logic = Logic(family, NOISE_BITS)
    return map_cells(logic, next_noise(logic))


def _add_tables(logic: Logic, tables: Tables, signals: list[int]) -> None:
    for pins, entries in zip(tables.pins.tolist(), tables.entries.tolist(), strict=True):
        signals.append(logic.look_up(entries, [signals[pin] for pin in pins]))


def _add_trees(logic: Logic, trees: Trees, signals: list[int]) -> None:
    roots, vote = [gate_tree(logic, tree, signals) for tree in collapse(trees)], trees.vote
    for start in range(0, len(roots), vote):
        voters = roots[start : start + vote]
        if vote <= logic.family.lut_size:
            table = sum(1 << address for address in range(1 << vote) if 2 * address.bit_count() > vote)
            signals.append(logic.look_up(table, voters))
        else:
            ayes = add_up(logic, [(root, 1) for root in voters]).bits
            signals.extend(at_least(logic, ayes, [vote // 2 + 1]).values())


def _searches(logic: Logic, scorer: Nearest, signals: Sequence[int]) -> list[Search]:
    width = int(scorer.values.max(initial=0)).bit_length()
    rows = [[bit for value in row for bit in constant_word(value, width)] for row in scorer.values.tolist()]
    searches = []
    for neuron in range(len(scorer.pins) if width else 0):
        sums = add_up_each(logic, _agreements(scorer, neuron, signals))
        entrants = [Entrant(total.bits, row) for total, row in zip(sums, rows, strict=True)]
        searches.append(Search(sums, tournament(logic, entrants)))
    return searches


def _agreements(scorer: Nearest, neuron: int, signals: Sequence[int]) -> list[list[Term]]:
    """Return, for each pattern of a neuron, the literals that are 1 where a synapse agrees with it."""
    inputs = [signals[pin] for pin in scorer.pins[neuron].tolist()]
    patterns = (int.from_bytes(words.astype("<u8"), "little") for words in scorer.patterns[neuron])
    return [[(bit ^ ~pattern >> at & 1, 1) for at, bit in enumerate(inputs)] for pattern in patterns]


def _score_terms(model: Model, signals: Sequence[int], searches: Sequence[Search]) -> list[list[Term]]:
    """Return what each score adds to its lowest value."""
    terms: list[list[Term]] = [[] for _ in range(model.score_count)]
    if isinstance(votes := model.scorer, Votes):
        for signal, target, weight in np.stack([votes.signals, votes.targets, votes.weights], 1).tolist():
            terms[target].append((signals[signal], weight))
    for search in searches:
        width = len(search.winner.payload) // len(terms)
        for place, literal in enumerate(search.winner.payload):
            terms[place // width].append((literal, 1 << place % width))
    return terms


def _counters(logic: Logic, terms: list[list[Term]], starts: list[int]) -> list[Sum]:
    votes = [(literal & ~1, weight) for score in terms for literal, weight in score]
    voters = [net for net, _ in votes]
    merge_gates(logic, voters)  # so that each voter's pins are final when a counter takes it in
    uses = logic.readers(voters)
    private = {net for net, weight in votes if uses[net] == 1 and weight.bit_count() == 1}
    return [add_up(logic, score, start, private) for score, start in zip(terms, starts, strict=True)]
