"""The lf language, modelled on that of atree: a function as a table, and the trees to learn it."""

from alnhdl.lf.program import Program, parse, read_program
from alnhdl.lf.runner import Outcome, run, save_models

__all__ = ["Outcome", "Program", "parse", "read_program", "run", "save_models"]
