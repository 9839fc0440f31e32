"""Putting a core in the harness, and choosing the simulator that plays the bench on it."""

import re
import shutil
from functools import partial
from pathlib import Path

from amaranth import ClockSignal, Instance, Signal
from amaranth.back import rtlil
from amaranth.lib.wiring import In

from alnhdl.atomic import write_atomically
from alnhdl.errors import require
from alnhdl.flow.synthesis import TOP, cell_library, synthesize_verilog
from alnhdl.gateware.core import Core
from alnhdl.gateware.front_ends import innermost
from alnhdl.gateware.verilog import core_ports, rtlil_to_verilog, to_verilog
from alnhdl.progress import log, progress_bar
from alnhdl.sim import simulators
from alnhdl.sim.bench import Bench, Burst, Mode, Outcome
from alnhdl.sim.harness import Harness
from alnhdl.tools.cache import scratch
from alnhdl.tools.running import ToolFailed

INSTALL_ICARUS = "install Icarus Verilog (`sudo apt install iverilog`, or `brew install icarus-verilog`)"
# Measured seconds. Icarus's are for one line of Verilog and one cycle, in a core that takes a sample every
# clock and in one that mostly waits. Verilator's are for compiling: a fixed part, and one for each line.
_ICARUS_BUSY, _ICARUS_QUIET = 1.5e-7, 2e-8
_VERILATOR_FIXED, _VERILATOR_LINE = 10, 2e-3
_MEMORY_WORD = re.compile(r"^ +\S+ ?\[\d+\] = ")


def play(
    core: Core, bursts: list[Burst], cycles: int, stage: str, simulator: str | None, vcd: Path | None
) -> tuple[str, list[Outcome]]:
    """Return the simulator's name, and what came of each burst. `cycles` estimates the job's length."""
    with scratch() as folder:
        if simulator == "amaranth":
            harness, waves = Harness(core), folder / simulators.WAVES if vcd else None
            start = partial(simulators.play_in_amaranth, Bench(harness.sizes, bursts), harness, waves)
        else:
            with_state = any(burst.mode != Mode.SAMPLES for burst in bursts)
            harness = Harness(core, partial(_exported, core, with_state))
            sources = _write_sources(core, harness, with_state, stage, folder)
            long = _is_long(core, sources[0], cycles)
            simulator, command = _build(sources, long, simulator, folder, bool(vcd))
            start = partial(simulators.play_under_cocotb, Bench(harness.sizes, bursts), command, folder)
        with progress_bar("simulating", sum(burst.answers for burst in bursts), "answer") as bar:
            outcomes = start(bar.update)
        if vcd:
            write_atomically(vcd, (folder / simulators.WAVES).read_bytes())
    return simulator, outcomes


def settle_simulator(simulator: str | None, stage: str) -> str | None:
    """Check the user's choice. None stands for Icarus or Verilator, whichever suits the job."""
    require(simulator in (None, *simulators.SIMULATORS), f"there is no simulator {simulator!r}")
    require(simulator != "icarus" or simulators.has_icarus(), f"iverilog is not on PATH: {INSTALL_ICARUS}")
    require(
        simulator != "verilator" or simulators.recent_verilator(), "no Verilator 5.036 or later is on PATH"
    )
    if not simulator and not simulators.has_icarus():
        simulator = "verilator" if simulators.recent_verilator() else "amaranth"
        if simulator == "amaranth" and stage == "rtl":
            log.warning(
                "No Verilog simulator was found, so Amaranth's simulator checks the portable design, "
                f"without cocotb. To check the exported Verilog itself, {INSTALL_ICARUS}."
            )
    require(
        simulator != "amaranth" or stage == "rtl",
        f"--stage netlist needs a Verilog simulator: {INSTALL_ICARUS}",
    )
    return simulator


def _exported(core: Core, with_state: bool, reset: Signal) -> Instance:
    """Instantiate the exported module, on the signals of the core's own ports."""
    ports = core_ports(core, state=with_state).items()
    pins = {f"{'i' if flow == In else 'o'}_{name}": value for name, (value, flow) in ports}
    return Instance(TOP, i_clk=ClockSignal(), i_rst=reset, **pins)


def _write_sources(core: Core, harness: Harness, with_state: bool, stage: str, folder: Path) -> list[Path]:
    verilog = to_verilog(core, state=with_state)
    (folder / "harness.v").write_text(rtlil_to_verilog(rtlil.convert(harness, "harness", emit_src=False)))
    if stage == "netlist":
        shutil.copy(
            synthesize_verilog(verilog, core.options.family, to_simulate=True).netlist, folder / "core.v"
        )
    else:
        (folder / "core.v").write_text(verilog, encoding="utf-8")
    return [folder / "core.v", folder / "harness.v", *cell_library(core.options.family)]


def _is_long(core: Core, source: Path, cycles: int) -> bool:
    """Tell whether Icarus would take longer to run the job than Verilator to compile it."""
    lines = sum(not _MEMORY_WORD.search(line) for line in source.read_text("utf-8").splitlines())
    pace = _ICARUS_BUSY if innermost(core).cycles_per_sample == 1 else _ICARUS_QUIET
    return cycles * lines * pace > _VERILATOR_FIXED + lines * _VERILATOR_LINE


def _build(
    sources: list[Path], long: bool, chosen: str | None, folder: Path, waves: bool
) -> tuple[str, list[str]]:
    if chosen == "verilator":
        return chosen, simulators.build_verilator(sources, folder, waves)
    if long and not chosen:
        try:
            if simulators.recent_verilator():
                return "verilator", simulators.build_verilator(sources, folder, waves)
            log.info(
                "This is a long job for Icarus. With Verilator 5.036 or later on PATH it is much faster."
            )
        except ToolFailed as failure:
            log.warning(f"Icarus takes over, since {failure}")
    return "icarus", simulators.build_icarus(sources, folder, waves)
