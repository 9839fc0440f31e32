"""What each task asks of the scores: their number, their loss, and the head that reads them."""

import numpy as np
from scipy import special

from alnhdl.learn.backfit.gains import LINEAR, LOGISTIC, SOFTMAX
from alnhdl.learn.problem import Problem
from alnhdl.model import ArgMax, Head, Labels, Level, Votes

_SURE = 1e-4
_REACH = 0.5
_LINEAR_SPAN = 0.85


class Objective:
    """Arrays here are [score, row]. A logit is `step * (votes + bias + 0.5)`.

    Two classes share one score, which halves their counters. A number is learned in standard deviations.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, classes = problem, len(problem.classes)
        self.exclusive = problem.task == "classify" and classes > 2
        self.link = SOFTMAX if self.exclusive else LINEAR if problem.task == "regress" else LOGISTIC
        self.scores = classes if self.exclusive or problem.task == "multilabel" else 1
        self.truth, self.extreme = problem.targets, 0.0
        self.mean, self.deviation = 0.0, 1.0
        if problem.task == "regress":
            # A wild value would make the votes too coarse for all the others.
            ordered, tail = np.sort(self.truth), min(len(self.truth) // 200 + 1, len(self.truth) // 8)
            low, high = ordered[tail], ordered[-1 - tail]
            reach = 3 * (high - low) or np.inf
            numbers = self.truth.clip(low - reach, high + reach)
            self.mean = float(numbers.mean())
            self.deviation = float(numbers.std()) or 1e-15 * (abs(self.mean) or 1)
            self.truth = (numbers - self.mean) / self.deviation
            self.extreme = float(np.quantile(abs(self.truth), 0.999))

    def targets(self, rows: np.ndarray) -> np.ndarray:
        truth = self.truth[rows]
        if self.exclusive:
            return (truth == np.arange(self.scores)[:, None]).astype(np.float32)
        return truth.reshape(len(truth), self.scores).T.astype(np.float32)

    def span(self, targets: np.ndarray) -> float:
        """Return how far from 0 a logit typically has to go to meet these targets."""
        if self.link == LINEAR:
            return _LINEAR_SPAN
        chances = targets.clip(_SURE, 1 - _SURE).astype(float)
        if self.exclusive:
            logs = np.log(chances)
            logits = (logs.max(0) - logs.mean(0)) * self.scores / (self.scores - 1) / 2
        else:
            logits = special.logit(chances)
        return round(max(float(np.sqrt(np.square(logits).mean())), 0.1), 2)

    def step(self, voters: int, temperature: float, span: float) -> float:
        """Return what a vote is worth. More voters each count for less, and together just cover the span."""
        each = max(voters / self.scores, 2)
        return max(min(each**-0.5, _REACH * span * each**-0.75) / temperature, 1.5 * self.extreme / each)

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        if self.link == LINEAR:
            return logits
        return special.softmax(logits, 0) if self.exclusive else special.expit(logits)

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.link == LINEAR:
            return np.square(logits - targets).sum(0) / 2
        mass = special.logsumexp(logits, 0) if self.exclusive else np.logaddexp(0, logits).sum(0)
        return mass - (logits * targets).sum(0)

    def regret(self, logits: np.ndarray, targets: np.ndarray) -> float:
        """Return how much worse the answers are, on average, than the best ones for these targets."""
        if self.link == LINEAR:
            return float(np.square(logits - targets).mean())
        if self.exclusive:
            return float(np.mean(targets.max(0) - targets[logits.argmax(0), np.arange(targets.shape[1])]))
        return float(np.mean(abs(2 * targets - 1) * ((logits > 0) != (targets > 0.5))))

    def logits(self, scores: np.ndarray, bias: np.ndarray, step: float) -> np.ndarray:
        """Undo `finish`: turn a model's scores back into logits."""
        return step * (scores if self.exclusive else scores[-len(bias) :] + bias[:, None] + 0.5)

    def finish(
        self, signals: np.ndarray, targets: np.ndarray, bias: np.ndarray, step: float
    ) -> tuple[Votes, Head]:
        """Return the scorer and head for voters of weight 1."""
        weights, none = np.ones_like(signals), np.zeros_like(bias)
        if self.exclusive:
            return Votes(signals, targets, weights, bias - bias.min()), ArgMax()
        if self.problem.task == "classify":
            return Votes(signals, targets + 1, weights, np.array([-1 - bias[0], 0])), ArgMax()
        if self.problem.task == "multilabel":
            return Votes(signals, targets, weights, none), Labels(-bias)
        scale = step * self.deviation
        head = Level(max(len(signals).bit_length(), 1), self.mean + scale * (bias[0] + 0.5), scale)
        return Votes(signals, targets, weights, none), head
