"""Adding up weighted bits."""

from collections.abc import Container, Iterable

from alnhdl.netlist.chain_counters import ChainCounter
from alnhdl.netlist.heap import Heap, Sum, Term
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.truth import majority, mux, parity


def add_up(logic: Logic, terms: Iterable[Term], constant: int = 0, private: Container[int] = ()) -> Sum:
    """Return the sum of `terms` and `constant`. Nothing else reads the nets in `private`."""
    heap = Heap(logic, terms, constant)
    if logic.family.dual:
        ChainCounter(heap, private).run()
    for column in range(len(heap.columns)):
        while heap.adders[column]:
            (_full_adder if heap.adders[column] % 3 else _three_adders)(heap, column)
    return heap.result()


def _full_adder(heap: Heap, column: int) -> None:
    heap.begin_step()
    bits = heap.take(column, 3)
    heap.give(column, heap.logic.apply(parity, *bits))
    heap.give(column + 1, heap.logic.apply(majority, *bits))
    heap.adders[column] -= 1


def _three_adders(heap: Heap, column: int) -> None:
    """Three full adders in a row take five LUT4s, not six: no gate makes the two sums between them."""
    heap.begin_step()
    apply = heap.logic.apply
    a, b, c, d, e, f, g = heap.take(column, 7)
    odd = apply(parity, a, b, c, d)
    heap.give(column, apply(parity, odd, e, f, g))
    last = apply(lambda odd, e, f, g: majority(odd ^ e, f, g), odd, e, f, g)
    heap.give(column + 1, apply(majority, a, b, c), apply(mux, odd, d, e), last)
    heap.adders[column] -= 3
