"""The frozen, integer model: input words → encoder → layers → scorer → head."""

from alnhdl.model.encoder import Encoder, Test
from alnhdl.model.heads import ArgMax, Head, Labels, Level, Ratio
from alnhdl.model.layout import Category, Field, Layout, Number
from alnhdl.model.model import Layer, Model, Scorer, Task, load
from alnhdl.model.nearest import Nearest
from alnhdl.model.part import ZERO, replace
from alnhdl.model.rams import HashedRams, SparseRams
from alnhdl.model.tables import Tables
from alnhdl.model.trees import Trees
from alnhdl.model.votes import Votes

__all__ = [
    "ZERO", "ArgMax", "Category", "Encoder", "Field", "HashedRams", "Head", "Labels", "Layer", "Layout",
    "Level", "Model", "Nearest", "Number", "Ratio", "Scorer", "SparseRams", "Tables", "Task", "Test",
    "Trees", "Votes", "load", "replace",
]  # fmt: skip
