"""Adding up weighted bits."""

import operator
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import reduce
from itertools import groupby

from alnhdl.netlist.cells import TRUE, Chain, Lut, Stage
from alnhdl.netlist.chain_counters import ChainCounter
from alnhdl.netlist.heap import Heap, Sum, Term
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.truth import majority, mux, parity


def add_up(logic: Logic, terms: Iterable[Term], constant: int = 0, private: Container[int] = ()) -> Sum:
    """Return the sum of `terms` and `constant`. Nothing else reads the nets in `private`."""
    heap = Heap(logic, terms, constant)
    if logic.family.dual:
        ChainCounter(heap, private).run()
        return heap.result()
    ripples = _plan_ripples(heap.adders, logic.family.shortest_chain)
    while True:
        for column in range(len(heap.columns)):
            _lut_adders(heap, column, heap.adders[column] - sum(column in ripple for ripple in ripples))
        if not ripples:
            return heap.result()
        fed = [ripple for ripple in ripples if _can_feed(heap, ripple)]
        ripples.remove(ripple := (fed or ripples)[-1])
        if fed:  # else it is left to the LUTs
            _ripple_adder(heap, ripple)


def add_up_each(logic: Logic, sums: Sequence[Sequence[Term]], base: Sum | None = None) -> list[Sum]:
    """Return several sums, each on top of `base`. What neighbouring sums have in common is added once."""
    base, terms = base or Sum([], []), [Counter(each) for each in sums]
    common = reduce(operator.and_, terms)
    if len(sums) == 1 or common.total() > 2 * len(base.bits):  # fewer would not pay for a row of carries
        total = add_up(logic, [*common.elements(), *((bit, 1 << at) for at, bit in enumerate(base.bits))])
        base = Sum(total.bits, base.steps + total.steps)
        sums = [list((each - common).elements()) for each in terms]
    if len(sums) == 1:
        return [base]
    half = len(sums) // 2
    return add_up_each(logic, sums[:half], base) + add_up_each(logic, sums[half:], base)


def _plan_ripples(adders: list[int], shortest: int | None) -> list[range]:
    """Return runs of neighbouring columns, with an adder in each, that are long enough for a carry chain."""
    ripples = []
    for height in range(max(adders, default=0)):
        for reaches, columns in groupby(range(len(adders)), lambda column: adders[column] > height):  # noqa: B023
            if shortest and reaches and len(run := list(columns)) >= shortest:
                ripples.append(range(run[0], run[-1] + 1))
    return ripples


def _can_feed(heap: Heap, columns: range) -> bool:
    """Given two constants, a stage would be an inverter, which Yosys would build a second time."""
    return all(
        len(heap.columns[at]) >= 2 + (at == columns[0]) and heap.columns[at][1] > TRUE for at in columns
    )


def _ripple_adder(heap: Heap, columns: range) -> None:
    logic = heap.logic
    level = 1 + max(heap.ready(column, 2 + (column == columns[0])) for column in columns)
    (carry_in,) = heap.take(columns[0], 1)
    stages: list[Stage] = []
    for column in columns:
        carry, bits = stages[-1].carry if stages else carry_in, heap.take(column, 2)
        lut = Lut(tuple(bits), (0b0110, 0b1010), (), logic.part)
        stages.append(stage := Stage(lut, logic.new_net(level), logic.new_net(level)))
        heap.record(column, [[carry, *bits]], [[stage.sum], [stage.carry]])
        heap.put(column, stage.sum)
        heap.adders[column] -= 1
    heap.put(columns.stop, stages[-1].carry)
    logic.add_chain(Chain(carry_in, tuple(stages)), level)


def _lut_adders(heap: Heap, column: int, count: int) -> None:
    """Build up to `count` full adders, as far as the column has bits for them."""
    threes, singles = divmod(max(min(count, (len(heap.columns[column]) - 1) // 2), 0), 3)
    for _ in range(singles):
        heap.full_adder(column, heap.take(column, 3))
    apply = heap.logic.apply
    for _ in range(threes):  # three in a row take five LUT4s, not six: no gate makes the sums between them
        a, b, c, d, e, f, g = bits = heap.take(column, 7)
        odd = apply(parity, a, b, c, d)
        last = apply(lambda odd, e, f, g: majority(odd ^ e, f, g), odd, e, f, g)
        carries = apply(majority, a, b, c), apply(mux, odd, d, e), last
        heap.replace(column, bits, apply(parity, odd, e, f, g), *carries)
