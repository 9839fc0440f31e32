"""`alnhdl prove`."""

import time
from dataclasses import asdict
from pathlib import Path

import click

from alnhdl.cli.common import json_option, model_argument, show, target_option
from alnhdl.errors import CheckFailed

_NAMED_FAILURES = 5


@click.command("prove")
@model_argument
@target_option
@click.option("--native", is_flag=True, help="Use the Yosys on PATH, not the one from pip.")
@json_option
def command(model_path: Path, target: str | None, native: bool, as_json: bool) -> None:
    """Prove that the parallel core's logic equals the model for every input."""
    from alnhdl.flow.prove import prove
    from alnhdl.model import load
    from alnhdl.netlist.family import family_named

    family, start = family_named(target or "generic"), time.monotonic()
    proof = prove(load(model_path), family, native=native)
    result = {"proved": proof.proved, "target": family.name, "seconds": time.monotonic() - start}
    blocks = ", ".join(f"{block} {count:,}" for block, count in proof.blocks.items())
    verdict = "equals the model for every input" if proof.proved else "is not proved"
    show(result | asdict(proof), as_json, f"The {family.name} parallel core {verdict}. Claims: {blocks}.")
    if not proof.proved:
        more = len(proof.failures) - _NAMED_FAILURES
        names = "; ".join(proof.failures[:_NAMED_FAILURES]) + (f"; and {more:,} more" if more > 0 else "")
        raise CheckFailed(f"the core differs from the model in {names}")
