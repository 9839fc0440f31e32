"""Ridge regression on a Laplace kernel, in a metric stretched along the fitted function's own gradients.

The stretch is that of recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin).
"""

import numpy as np
from scipy import linalg

from alnhdl.learn.backfit.geometry import distances

_RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_STRETCH_POWER = 0.35
_STRETCH_TURNS = 2
_TRIAL_ROWS = 800
_BLOCK = 2048


class KernelRidge:
    """The rows come shuffled, and the first `centres` of them carry the kernel."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray, centres: int) -> None:
        self.mean = np.average(targets, 0, weights)
        roots = np.sqrt(weights)[:, None]
        wanted, few = (targets - self.mean) * roots, slice(min(_TRIAL_ROWS, centres))
        trials, stretch = [], np.eye(points.shape[1], dtype=np.float32)
        for turn in range(_STRETCH_TURNS + 1):
            self._place(points[few], stretch)
            error, ridge, pulls = _leave_one_out(self._kernel(points[few]), wanted[few], roots[few])
            trials.append((error, ridge, stretch))
            if turn < _STRETCH_TURNS:
                stretch = self._stretch_for(pulls)
        _, ridge, stretch = min(trials, key=lambda trial: trial[0])
        self._place(points[:centres], stretch)
        normal = self._kernel(points[:centres]).astype(float)
        if centres >= len(points):
            normal[np.diag_indices_from(normal)] += ridge / weights
            right = targets - self.mean
        else:
            normal[np.diag_indices_from(normal)] += 0.01
            normal *= ridge
            right = np.zeros((centres, targets.shape[1]))
            for rows in (slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK)):
                block = self._kernel(points[rows]) * roots[rows]
                normal += block.T @ block
                right += block.T @ wanted[rows]
        self.pulls = linalg.cho_solve(linalg.cho_factor(normal), right).astype(np.float32)

    def predict(self, points: np.ndarray) -> np.ndarray:
        blocks = (points[start : start + 256] for start in range(0, len(points), 256))
        return np.concatenate([self._kernel(block) @ self.pulls for block in blocks]) + self.mean

    def _place(self, centres: np.ndarray, stretch: np.ndarray) -> None:
        self.stretch, self.anchors = stretch, centres @ stretch
        self.width = 2 * float(distances(self.anchors[:200], self.anchors).mean()) or 1.0

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        near = distances(points @ self.stretch, self.anchors)
        near *= np.float32(-1 / self.width)
        return np.exp(near, out=near)

    def _stretch_for(self, pulls: np.ndarray) -> np.ndarray:
        """Return a stretch under which distance counts most where the function changes most."""
        apart = distances(self.anchors, self.anchors)
        slopes = np.where(apart > 0.01 * self.width, np.exp(-apart / self.width) / np.maximum(apart, 1e-9), 0)
        outer = np.zeros_like(self.stretch, float)
        for pull in pulls.T[:32].astype(np.float32):
            gradients = slopes @ (pull[:, None] * self.anchors) - (slopes @ pull)[:, None] * self.anchors
            outer += self.stretch @ (gradients.T @ gradients) @ self.stretch.T
        sizes, axes = np.linalg.eigh(outer)
        return (axes * (sizes.clip(0) / (sizes.max() or 1) + 1e-6) ** _STRETCH_POWER).astype(np.float32)


def _leave_one_out(
    kernel: np.ndarray, wanted: np.ndarray, roots: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Return the least error on rows left out in turn, the ridge that gives it, and its coefficients."""
    sizes, axes = np.linalg.eigh((kernel * roots * roots.T).astype(np.float32))
    projected, squares, fits = axes.T @ wanted, np.square(axes), []
    for ridge in _RIDGES:
        inverse = 1 / (sizes.clip(0) + ridge)[:, None]
        pulls = axes @ (inverse * projected)
        fits.append((float(np.square(pulls / (squares @ inverse)).mean()), ridge, pulls * roots))
    return min(fits, key=lambda fit: fit[0])
