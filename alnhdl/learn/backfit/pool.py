"""Lessons turned into candidate bits, and the samples of them that nodes are fitted on."""

from typing import Any

import numpy as np
from scipy import special

from alnhdl.jit import kernel, spread
from alnhdl.learn.backfit.bits import blocks_for, empty_bits, planes_to_rows, take_rows
from alnhdl.learn.backfit.gains import GAIN_UNIT, LINEAR, LOGISTIC, SOFTMAX, draw_rows, exp, f32
from alnhdl.learn.backfit.lessons import Lessons
from alnhdl.learn.backfit.network import Network, Sample
from alnhdl.learn.backfit.settings import Settings
from alnhdl.model.encoding import Encoding
from alnhdl.wide import BITS

CHUNK = 4096  # rows that are made, and evaluated, at once
_NEED_UNIT = 1 << 14


class Pool:
    """Rows of `signals` bits, of which the encoder's are filled in; the rest is room for shared nodes."""

    def __init__(
        self,
        lessons: Lessons,
        settings: Settings,
        encoding: Encoding,
        signals: int,
        rows: int,
        rng: np.random.Generator,
    ) -> None:
        self.size = -(-rows // CHUNK) * CHUNK
        self.bits = empty_bits(signals, self.size)
        self.targets = np.empty((lessons.objective.scores, self.size), np.float32)
        drawn = lessons.draw(self.size, rng)
        wideness = ((lessons.problem.codes.shape[1] - 1) // 1024).bit_length()
        piece = max(CHUNK >> wideness, 64)

        def fill(job: tuple[int, np.random.Generator]) -> None:
            (start, own_rng), stop = job, job[0] + CHUNK
            planes = np.zeros((len(self.bits.planes), piece // 64), np.uint64)
            for rows in (slice(at, at + piece) for at in range(start, stop, piece)):
                codes, self.targets[:, rows] = lessons.batch(drawn[rows], settings, own_rng)
                encoding.fill(codes, planes)
                self.bits.planes[:, rows.start // 64 : rows.stop // 64] = planes
            planes_to_rows(*self.bits, 0, start, stop)

        spread(fill, zip(range(0, self.size, CHUNK), rng.spawn(self.size // CHUNK), strict=True))
        self.span = lessons.objective.span(self.targets[:, :CHUNK])


class Window:
    """A run of a pool's rows, with the network's present scores on them."""

    def __init__(self, pool: Pool, network: Network, rows: int, rng: np.random.Generator) -> None:
        self.pool, self.network, self.link = pool, network, network.objective.link
        self.size = min(-(-rows // CHUNK) * CHUNK, pool.size)
        # Windows may not wrap, so those that would are moved inward: the ends still get their turns.
        middle = int(rng.integers(pool.size))
        self.start = min(max(middle - self.size // 2, 0), pool.size - self.size) // CHUNK * CHUNK
        self.targets = [line[self.start : self.start + self.size] for line in pool.targets]
        self.logits = np.empty((len(self.targets), self.size), np.float32)
        self.peak, self.mass = np.zeros(self.size, np.float32), np.zeros(self.size)
        piece = CHUNK * int(np.clip(self.size // (4 * CHUNK), 1, 8))
        spread(lambda at: self._evaluate(slice(at, min(at + piece, self.size))), range(0, self.size, piece))

    def _evaluate(self, rows: slice) -> None:
        self.network.fill_shared(self.pool.bits, self.start + rows.start, self.start + rows.stop)
        for score, logits in enumerate(self.logits):
            self.network.logits(self.pool.bits.planes, score, self.start + rows.start, logits[rows])
        if self.link == SOFTMAX:
            self.logits[:, rows].max(0, out=self.peak[rows])
            for logits in self.logits:
                _add_mass(self.mass[rows], logits[rows], self.peak[rows], 1.0)

    def rescore(self, score: int) -> np.ndarray | None:
        """Bring a score up to date, and return the change in softmax mass for `absorb`."""
        change = np.zeros(self.size) if self.link == SOFTMAX else None
        for sign in (-1.0, 1.0):
            if sign > 0:
                self.network.logits(self.pool.bits.planes, score, self.start, self.logits[score])
            if change is not None:
                _add_mass(change, self.logits[score], self.peak, sign)
        return change

    def absorb(self, change: np.ndarray | None) -> None:
        if change is not None:
            self.mass += change

    def centre(self, score: int) -> None:
        """Move a score's bias by a vote if that clearly helps. Voters alone cannot, when they are few."""
        rows = slice(2 * CHUNK)
        logits = self.logits[score, rows]
        if self.link == SOFTMAX:
            logits = logits - self.peak[rows]
            logits -= _log_rivals(logits, self.mass[rows])
        for move in (1, -1):
            midway = logits + f32(move * self.network.step / 2)
            pulls = self.targets[score][rows] - (midway if self.link == LINEAR else special.expit(midway))
            if move * pulls.mean() > 3 * pulls.std() / len(pulls) ** 0.5:
                self.network.bias[score] += move
                self.absorb(self.rescore(score))

    def sample(self, scores: list[int], rows: int, rng: np.random.Generator) -> Sample:
        """Draw rows by how much they need these scores to change, with weights that undo the bias."""
        needs, step = np.zeros(self.size, np.int32), f32(self.network.step)
        for score in scores:
            total = _add_needs(
                self.link, self.logits[score], self.targets[score], self.peak, self.mass, step, needs
            )
        count = blocks_for(rows) * BITS
        draws = np.empty(count + 16, np.uint32)
        drawn = draw_rows(needs, total, count + 1, int(rng.integers(1 << 32)), draws)
        draws[drawn:] = draws[drawn - 1]
        chosen = (draws[:count] >> 1).astype(np.intp)
        bits = empty_bits(len(self.pool.bits.planes), count)
        take_rows(self.pool.bits.rows, self.start + chosen, *bits)
        logits = np.stack([self.logits[score][chosen] for score in scores])
        link, mass = self.link, np.ones(count)
        if link == SOFTMAX:
            logits -= self.peak[chosen]
            mass = self.mass[chosen]
            if len(scores) == 1:  # against rivals that stand still, a class is a yes or a no
                link, logits = LOGISTIC, logits - _log_rivals(logits[0], mass)
        targets = np.stack([self.targets[score][chosen] for score in scores])
        weights = f32(_NEED_UNIT) / needs[chosen].astype(np.float32)
        state = (logits, targets, weights, mass.astype(np.float32), np.empty((3, count), np.float32))
        return Sample(
            bits, link, state, total / _NEED_UNIT / count / self.size / GAIN_UNIT * self.network.step
        )


def _log_rivals(logits: np.ndarray, mass: np.ndarray) -> np.ndarray:
    rivals = mass.copy()
    _add_mass(rivals, logits, np.zeros_like(logits), -1.0)
    return np.log(np.maximum(rivals, 1e-12)).astype(np.float32)


@kernel
def _add_mass(mass: Any, logits: Any, peak: Any, sign: float) -> None:
    for row in range(len(mass)):
        mass[row] += sign * np.float64(exp(logits[row] - peak[row]))


@kernel
def _add_needs(link: int, logits: Any, targets: Any, peak: Any, mass: Any, step: Any, needs: Any) -> Any:
    """Add a bound on each row's gain from a vote more or less, and return the sum of the needs."""
    total = np.int64(0)
    for row in range(len(needs)):
        odds = exp(logits[row] - peak[row])
        chance = min(odds / (f32(mass[row]) if link == SOFTMAX else f32(1) + odds), f32(1))
        need = f32(1) if link == LINEAR else abs(chance - targets[row]) + step * chance * (f32(1) - chance)
        needs[row] += np.int32(need * f32(_NEED_UNIT)) + 3
        total += np.int64(needs[row])
    return total
