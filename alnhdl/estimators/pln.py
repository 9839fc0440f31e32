"""Probabilistic logic nodes: pyramids of RAMs that hold 0, 1 or u."""

from typing import Any

from alnhdl.estimators.base import Classifier, parameters


@parameters
class PLNClassifier(Classifier):
    """Pyramids trained by the β-retry rule. After `fit`, `converged_` says whether every one settled.

    tuple_size: a node's fan-in, up to 5.
    layers: of a pyramid.
    pyramids: that vote for each class.
    bits, spacing: thresholds per feature, and "quantile", "uniform" or "gaussian".
    beta: failures on a pattern before its entries go back to u.
    epochs: the limit on passes over the rows.
    unknown: a u that remains is "frozen" to a random bit, or drawn from an "lfsr" for each sample.
    """

    kind = "pln"

    tuple_size: int | None = None
    layers: int | None = None
    pyramids: int | None = None
    bits: int | None = None
    spacing: str | None = None
    beta: int | None = None
    epochs: int | None = None
    unknown: str | None = None

    @property
    def converged_(self) -> bool:
        return bool(self.model_.training["converged"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags
