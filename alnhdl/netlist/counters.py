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
        for _ in range(heap.adders[column] % 3):
            heap.full_adder(column, heap.take(column, 3))
        while heap.adders[column]:
            _three_adders(heap, column)
    return heap.result()


def _three_adders(heap: Heap, column: int) -> None:
    """Three full adders in a row take five LUT4s, not six: no gate makes the two sums between them."""
    apply = heap.logic.apply
    a, b, c, d, e, f, g = bits = heap.take(column, 7)
    odd = apply(parity, a, b, c, d)
    last = apply(lambda odd, e, f, g: majority(odd ^ e, f, g), odd, e, f, g)
    heap.replace(
        column, bits, apply(parity, odd, e, f, g), apply(majority, a, b, c), apply(mux, odd, d, e), last
    )
