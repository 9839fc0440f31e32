"""Small claims about a parallel core that together say: it equals its model for every input.

One SAT problem for a whole core is hopeless, because it holds two different adder trees. So the lowering
names the wire on which each value of the model is to be found, and each claim ties a few of those wires
by the plain definition. The lowering is not trusted: a wrong name makes a claim false, or leaves the
sums that are checked here unbalanced.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from amaranth import Const, Module, Mux, Value

from alnhdl.gateware import plain
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.gateware.probes import Probes
from alnhdl.model import ZERO, Labels, Level, Nearest, Tables, Votes
from alnhdl.model.encoder import NOISE_SEED
from alnhdl.netlist.cells import FALSE, Cell, Lut, Word, constant_word
from alnhdl.netlist.heap import Sum, Term, net_weights
from alnhdl.netlist.tournament import Entrant


class Claim(NamedTuple):
    block: str
    subject: str
    holds: Value
    about: Word = ()  # the literals whose logic it checks
    given: Word = ()  # where that logic begins: it should hold whatever their values


class Claims:
    """The claims about a combinational core, whose wires are read through `probes`."""

    def __init__(self, m: Module, core: ParallelCore, probes: Probes) -> None:
        self.m, self.core, self.model, self.lowered = m, core, core.model, core.lowered
        self._bit, self._word = probes.bit, probes.word

    def __iter__(self) -> Iterator[Claim]:
        yield Claim("nodes", "the order of the cells", Const(_has_no_loop(self.lowered.netlist.cells)))
        yield from self._signals()
        yield from self._scores_and_head()

    def _signals(self) -> Iterator[Claim]:
        model, core, literals = self.model, self.core, self.lowered.signals
        signals, noise = [self._bit(literal) for literal in literals], core.noise ^ NOISE_SEED
        yield Claim("encoder", "the constant signal", signals[ZERO] == 0)
        if model.encoder.noisy:
            yield Claim("encoder", "the noise", core.next_noise ^ NOISE_SEED == plain.next_noise(noise))
        for bit in range(len(model.encoder)):
            holds = signals[1 + bit] == plain.encoder_bit(model, bit, core.i.payload.data, noise)
            yield Claim("encoder", f"encoder bit {bit}", holds, [literals[1 + bit]])
        for number, (layer, first) in enumerate(zip(model.layers, model.firsts, strict=False)):
            read = layer.pins if isinstance(layer, Tables) else layer.leaves.reshape(len(layer), -1) >> 1
            for node, pins in enumerate(read.tolist()):
                holds = signals[first + node] == plain.node(self.m, layer, node, signals)
                given = [literals[pin] for pin in pins]
                yield Claim("nodes", f"node {node} of layer {number}", holds, [literals[first + node]], given)

    def _scores_and_head(self) -> Iterator[Claim]:
        model, scorer, scores = self.model, self.model.scorer, self.lowered.scores
        terms: list[list[Term]] = [[] for _ in range(model.score_count)]
        if isinstance(scorer, Votes):
            for signal, target, weight in zip(scorer.signals, scorer.targets, scorer.weights, strict=True):
                terms[target].append((self.lowered.signals[signal], int(weight)))
        elif isinstance(scorer, Nearest) and scorer.values.any():
            yield from self._searches(scorer, terms)
        bases = []  # each score, less what its counter shows
        for index, (total, low) in enumerate(zip(scores, scorer.bounds[:, 0].tolist(), strict=True)):
            bases.append(low + (yield from self._sum(f"score {index}", total, terms[index])))
        answer = self.core.o.payload.data
        if isinstance(model.head, Labels | Level):
            values = [self._word(total.bits) + base for total, base in zip(scores, bases, strict=True)]
            holds = answer == plain.answer(model.head, values)
            if isinstance(model.head, Level):  # it does not clip on a side that the sums cannot reach
                low, high = scorer.bounds[0].tolist()
                holds |= (values[0] < low) | (values[0] > high)
            bits = [bit for total in scores for bit in total.bits]
            yield Claim("head", "the answer", holds, self.lowered.netlist.outputs, bits)
        else:
            winner = self.lowered.winner
            assert winner
            indices = [constant_word(index, len(answer)) for index in range(len(scores))]
            yield from self._tournament("the classes", winner, scores, bases, indices)
            yield Claim("head", "the answer", answer == self._word(winner.payload))

    def _searches(self, scorer: Nearest, terms: list[list[Term]]) -> Iterator[Claim]:
        """Check each neuron's search, and add the values that it finds to each score's `terms`."""
        width = int(scorer.values.max()).bit_length()
        rows = [_bits(row, width) for row in scorer.values.tolist()]
        for neuron in range(len(scorer.pins)):
            search, bases = self.lowered.searches[neuron], []
            inputs = [self.lowered.signals[pin] for pin in scorer.pins[neuron]]
            for index, words in enumerate(scorer.patterns[neuron].tolist()):
                agrees = [
                    (bit ^ stored ^ 1, 1) for bit, stored in zip(inputs, _bits(words, 64), strict=False)
                ]
                subject = f"pattern {index} of neuron {neuron}"
                bases.append((yield from self._sum(subject, search.agreements[index], agrees)))
            yield from self._tournament(f"neuron {neuron}", search.winner, search.agreements, bases, rows)
            for place, literal in enumerate(search.winner.payload):
                terms[place // width].append((literal, 1 << place % width))

    def _sum(self, subject: str, total: Sum, terms: Sequence[Term]) -> Generator[Claim, None, int]:
        """Check that `total.bits` differs from the sum of `terms` by a constant, and return that."""
        balance = [*terms, *((bit, -1 << place) for place, bit in enumerate(total.bits))]
        for number, (taken, given) in enumerate(total.steps):
            unit = min(weight for _, weight in taken)
            before, after = (
                plain.total([self._bit(bit) * (weight // unit) for bit, weight in side])
                for side in (taken, given)
            )
            about, pins = ([bit for bit, _ in side] for side in (given, taken))
            yield Claim("counters", f"counter {number} of {subject}", before == after, about, pins)
            balance += [*given, *((bit, -weight) for bit, weight in taken)]
        left_over, constant = net_weights(balance)
        balanced = not any(left_over.values())
        yield Claim("counters", f"the wiring of the counters of {subject}", Const(balanced))
        return constant

    def _tournament(
        self, subject: str, winner: Entrant, scores: list[Sum], bases: list[int], payloads: list[list[int]]
    ) -> Iterator[Claim]:
        """Check each match, and that the first round holds all `scores` in order, counted from one base."""
        entered, pending = [], [winner]
        while pending:
            entrant = pending.pop()
            if not entrant.match:
                entered.append((list(entrant.score), list(entrant.payload)))
                continue
            left, right = entrant.match
            later = self._word(right.score) > self._word(left.score)
            same = [
                (self._word(entrant.score) == self._word(side.score))
                & (self._word(entrant.payload) == self._word(side.payload))
                for side in (left, right)
            ]
            about, given = [*entrant.score, *entrant.payload], [*left.score, *left.payload]
            given += [*right.score, *right.payload]
            which = f"a match of {subject}, from number {len(entered)} on"
            yield Claim("head", which, Mux(later, same[1], same[0]), about, given)
            pending += [right, left]
        expected = [(total.bits, payload) for total, payload in zip(scores, payloads, strict=True)]
        yield Claim("head", f"the draw of {subject}", Const(entered == expected and len(set(bases)) == 1))


def _has_no_loop(cells: list[Cell]) -> bool:
    """Wires that cannot all be whole would make any claim hold."""
    units: list[tuple[Word, Word]] = []
    for cell in cells:
        if isinstance(cell, Lut):
            units.append((cell.pins, cell.outputs))
            continue
        for lut, total, carry, bypass in cell.stages:
            units.append(((*lut.pins, cell.carry_in, bypass or FALSE), (*lut.outputs, total, carry)))
    places = {output: place for place, (_, outputs) in enumerate(units) for output in outputs}
    return all(places.get(pin, -1) < place for place, (pins, _) in enumerate(units) for pin in pins)


def _bits(numbers: list[int], width: int) -> list[int]:
    return [bit for number in numbers for bit in constant_word(number, width)]
