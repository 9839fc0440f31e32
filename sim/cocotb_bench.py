"""The cocotb test. The runner leaves the bench in the working folder, and finds it there played."""

import pickle
import sys
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge


@cocotb.test()
async def play_bench(harness: Any) -> None:
    bench = pickle.loads(Path("bench.pickle").read_bytes())
    harness.rst.value = 0
    Clock(harness.clk, 10, unit="ns", impl="gpi").start(start_high=False)
    for inputs in bench.steps(lambda name: str(harness[name].value), _show_progress):
        for name, value in inputs.items():
            harness[name].value = int(value)
        await RisingEdge(harness.clk)
        await FallingEdge(harness.clk)
        if not harness.call.value:
            await RisingEdge(harness.call)
            await FallingEdge(harness.clk)
    Path("outcomes.pickle").write_bytes(pickle.dumps(bench.outcomes))


def _show_progress(answers: int) -> None:
    """Print a byte an answer, which the runner counts."""
    sys.stdout.write("\x06" * answers)
    sys.stdout.flush()
