"""VG-RAM: neurons that store patterns, and answer as the nearest one did."""

from alnhdl.estimators.base import Classifier, Regressor, parameters


@parameters
class _VGRAM:
    kind = "vgram"

    nodes: int | None = None
    synapses: int | None = None
    cells: str | None = None
    placement: str | None = None
    radius: float | None = None
    shift: int | None = None
    bits: int | None = None
    spacing: str | None = None
    memory_kib: float | None = None


@parameters
class VGRAMClassifier(_VGRAM, Classifier):
    """A layer of VG-RAM neurons that vote for a class, or for several labels.

    nodes: neurons.
    synapses: bits of a neuron's patterns.
    cells: "minchinton" compares each synapse's value with the next one's; "thermometer" with a threshold.
    placement: synapses fall anywhere ("uniform"), or around the neuron's place in the input ("gaussian").
    radius: the Gaussian's standard deviation, in pixels or columns.
    shift: also store each image moved this many pixels each way, in five times the memory.
    bits, spacing: a thermometer's thresholds per feature, and "quantile", "uniform" or "gaussian".
    memory_kib: a ceiling on the stored patterns; to keep to it, rows may be left out.
    """


@parameters
class VGRAMRegressor(_VGRAM, Regressor):
    """VG-RAM neurons whose answers are averaged. The parameters are those of `VGRAMClassifier`."""
