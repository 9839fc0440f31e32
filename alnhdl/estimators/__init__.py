"""The scikit-learn face, and the one path from data to a model that it shares with `alnhdl train`."""

from importlib import import_module
from typing import Any

# Imported on first use: `alnhdl train` needs only `recipe`, and scikit-learn takes a second to import.
_HOMES = {
    "ALNClassifier": "aln",
    "ALNRegressor": "aln",
    "PLNClassifier": "pln",
    "VGRAMClassifier": "vgram",
    "VGRAMRegressor": "vgram",
    "WisardClassifier": "wisard",
    "WisardClustering": "wisard",
    "WisardRegressor": "wisard",
    "sweep": "search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
