"""Files to arrays and frames, and from those the layout of the core's input."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from alnhdl.data.dataset import Dataset, Reading

if TYPE_CHECKING:
    from alnhdl.data.formats import parse_inputs
    from alnhdl.data.inference import infer_layout
    from alnhdl.data.read import read_data, read_for
    from alnhdl.data.summary import count_features, describe_columns

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "count_features": "summary",
    "describe_columns": "summary",
    "infer_layout": "inference",
    "parse_inputs": "formats",
    "read_data": "read",
    "read_for": "read",
}
__all__ = [
    "Dataset", "Reading", "count_features", "describe_columns", "infer_layout", "parse_inputs", "read_data",
    "read_for",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
