"""The β-retry rule, for one pyramid of probabilistic logic nodes.

Nodes are numbered from the inputs to the apex. Those of the first layer are handed their addresses;
each later one reads the next `fan_in` nodes that nothing has read yet.
"""

from typing import Any

import numpy as np

from alnhdl.jit import kernel

U = 2  # the third value of an entry, which answers with a random bit


@kernel
def _step(state: int) -> int:
    return state * 48271 % 2147483647  # Park and Miller's generator: the same with and without numba


@kernel
def _present(inputs: Any, tables: Any, fan_in: int, state: int, addresses: Any, outputs: Any) -> Any:
    """Run one pattern through. Return how many u's it addressed, and the generator's state."""
    unknowns = 0
    for node in range(len(tables)):
        address = 0
        if node < len(inputs):
            address = int(inputs[node])
        else:
            for pin in range(fan_in):
                address |= outputs[(node - len(inputs)) * fan_in + pin] << pin
        addresses[node], outputs[node] = address, tables[node, address]
        if outputs[node] == U:
            state = _step(state)
            outputs[node] = state >> 15 & 1
            unknowns += 1
    return unknowns, state


@kernel
def run_epochs(
    inputs: Any,
    desired: Any,
    fan_in: int,
    beta: int,
    epochs: int,
    state: int,
    tables: Any,
    best: Any,
    least: float,
) -> Any:
    """Train `tables` on rows of first-layer addresses. Return (converged, state, least).

    The rule never settles on patterns that a pyramid cannot tell apart, so `best` keeps the tables that
    made the `least` errors after any pass. `desired` is each row's weight, negative where the answer is 0.
    """
    addresses, outputs = np.empty(len(tables), np.int64), np.empty(len(tables), np.int64)
    order = np.arange(len(inputs))
    for _ in range(epochs):
        settled = True
        for place in range(len(order)):
            state = _step(state)
            other = place + state % (len(order) - place)
            order[place], order[other] = order[other], order[place]
            row, right = order[place], False
            for attempt in range(beta):
                unknowns, state = _present(inputs[row], tables, fan_in, state, addresses, outputs)
                right = outputs[-1] == (desired[row] > 0)
                settled &= right and not unknowns and not attempt
                if right or not unknowns:  # without a u, each retry would fail the same way
                    break
            if unknowns or not right:
                for node in range(len(tables)):
                    tables[node, addresses[node]] = outputs[node] if right else U
        errors = 0.0
        for row in range(0 if settled else len(inputs)):
            unknowns, state = _present(inputs[row], tables, fan_in, state, addresses, outputs)
            errors += abs(desired[row]) * (0.5 if unknowns else 1.0 * (outputs[-1] != (desired[row] > 0)))
            if errors >= least:
                break
        if settled or errors < least:
            least = errors
            for node in range(len(tables)):
                for address in range(tables.shape[1]):
                    best[node, address] = tables[node, address]
        if settled:
            return True, state, least
    return False, state, least
