"""From labelled data to FPGA gateware."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "load": "model",
    "Model": "model",
    "SerialBoard": "host",
    "InputError": "errors",
    "CheckFailed": "errors",
    "ALNClassifier": "estimators.aln",
    "ALNRegressor": "estimators.aln",
    "PLNClassifier": "estimators.pln",
    "VGRAMClassifier": "estimators.vgram",
    "VGRAMRegressor": "estimators.vgram",
    "WisardClassifier": "estimators.wisard",
    "WisardClustering": "estimators.wisard",
    "WisardRegressor": "estimators.wisard",
    "sweep": "estimators.search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alnhdl' has no attribute {name!r}")
    return getattr(import_module(f"alnhdl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
