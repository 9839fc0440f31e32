"""Keeping a network in training at the size of its budget."""

import numpy as np

from alnhdl.learn.backfit.network import Network
from alnhdl.learn.problem import Budget
from alnhdl.model import ZERO

_CHECKPOINTS = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.88, 0.94])


class Sizer:
    """Adds and removes voters. `most` is as many as the data or the user has a use for."""

    def __init__(self, budget: Budget, most: int, voter_luts: float) -> None:
        self.budget, self.most, self.voter_luts = budget, most, voter_luts

    def is_due(self, before: float, stage: float) -> bool:
        return bool(before > 0 and np.any((before < _CHECKPOINTS) & (stage >= _CHECKPOINTS)))

    def adjust(self, network: Network) -> bool:
        """Move toward the budget, and tell whether that changed the network."""
        luts = self.budget.cost(network.model())
        # A voter brings sources of its own with it, so it costs more than its own LUTs.
        each = (self.voter_luts + luts / network.voter_count) / 2
        change = int(np.floor((self.budget.luts - luts) / each))
        if self._resize(network, min(change, self.most - network.voter_count)):
            return True
        return luts > self.budget.luts and network.economize(luts - self.budget.luts)

    def trim(self, network: Network) -> bool:
        """Drop voters if over budget, and tell whether the others should make up for them."""
        changed = False
        while (over := self.budget.cost(network.model()) - self.budget.luts) > 0:
            # In small steps, since one voter less may save a whole bit of every counter and comparison.
            if not (
                self._resize(network, -int(np.ceil(over / self.voter_luts / 3))) or network.economize(over)
            ):
                break
            changed = True
        if changed or over <= 0:
            return changed
        # Each score is down to one voter on the cheapest bits. All that is left is to cut off the weakest.
        for voter in network.shared + np.argsort(network.nodes["worth"][network.shared :]):
            if self.budget.cost(network.model()) > self.budget.luts:
                network.nodes[network.wiring][voter] = ZERO
        return False

    def _resize(self, network: Network, change: int) -> int:
        targets, worth = (network.nodes[name][network.shared :] for name in ("targets", "worth"))
        counts = np.bincount(targets)
        # Each voter's place in its score, the weakest first, as a share of the score's voters.
        order = np.lexsort((np.nan_to_num(worth), targets))
        places = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
        shares = (places + 0.5) / counts[targets[order]]
        ranked = np.argsort(shares, kind="stable")
        if change > 0:
            network.add_voters(np.resize(targets[order[ranked]], change))
            return change
        spare = order[ranked][(places < counts[targets[order]] - 1)[ranked]][:-change]
        network.remove_voters(network.shared + spare)
        return len(spare)
