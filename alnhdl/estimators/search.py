"""Training over several budgets and seeds."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed


def sweep(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    luts: Iterable[int | None] = (None,),
    seeds: Iterable[int] = (0,),
    n_jobs: int | None = None,
) -> dict[int | None, Any]:
    """Return for each budget the fitted copy of `estimator` whose seed did best on held-back rows.

    The fits go through joblib, so `joblib.parallel_config("dask")` spreads them over a cluster.
    """
    budgets, seeds = list(luts), list(seeds)
    copies = (clone(estimator).set_params(luts=size, random_state=seed) for size in budgets for seed in seeds)
    fitted = Parallel(n_jobs)(delayed(copy.fit)(X, y) for copy in copies)
    return {size: max((each for each in fitted if each.luts == size), key=_held_back) for size in budgets}


def _held_back(estimator: Any) -> float:
    return estimator.model_.training.get("held_back") or 0
