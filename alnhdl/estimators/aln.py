"""Adaptive logic networks: trees of AND and OR gates."""

from alnhdl.estimators.base import Classifier, Regressor, parameters


@parameters
class _ALN:
    kind = "aln"

    gates: int | None = None
    bits: int | None = None
    leaves: int | None = None
    temperature: float | None = None
    augment: float | None = None
    vote: int | None = None
    encoder: str | None = None
    decoder: str | None = None
    epochs: int | None = None
    counter_bits: int | None = None
    delay: int | None = None
    grow: bool | None = None


@parameters
class ALNClassifier(_ALN, Classifier):
    """An ALN for classes or for several labels.

    trainer: "backfit" (the default), or "adaptive" for Armstrong's rule.
    gates: a ceiling on the two-input gates.
    bits: encoder bits per feature.
    leaves: of one tree.
    temperature, augment: for backfitting, as in `WisardClassifier`.

    The other parameters belong to the adaptive trainer; docs/aln.md describes them.
    """


@parameters
class ALNRegressor(_ALN, Regressor):
    """An ALN that answers a number. The parameters are those of `ALNClassifier`."""
