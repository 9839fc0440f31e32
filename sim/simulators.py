"""Playing a bench: under cocotb on Icarus Verilog or Verilator, or on Amaranth's own simulator."""

import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from alnhdl.errors import require
from alnhdl.progress import log
from alnhdl.sim.bench import Bench, Outcome
from alnhdl.tools.cache import cached
from alnhdl.tools.running import ToolFailed, run_program

SIMULATORS = ("icarus", "verilator", "amaranth")
WAVES = "dump.vcd"
OLDEST_VERILATOR = (5, 36)  # what cocotb 2 needs
_DEFINE = "-DNO_ICE40_DEFAULT_ASSIGNMENTS"

Progress = Callable[[int], object]


def has_icarus() -> bool:
    return bool(shutil.which("iverilog") and shutil.which("vvp"))


def recent_verilator() -> str | None:
    """Return Verilator's version line, if one that cocotb can use is on PATH."""
    if not (shutil.which("verilator") and shutil.which("make")):
        return None
    try:
        line = run_program("verilator", ["verilator", "--version"], Path.cwd())
    except ToolFailed:
        return None
    found = re.search(r"Verilator (\d+)\.(\d+)", line)
    return line if found and (int(found[1]), int(found[2])) >= OLDEST_VERILATOR else None


def build_icarus(sources: Sequence[Path], folder: Path, waves: bool) -> list[str]:
    """Compile the harness, and return the command that runs it."""
    from cocotb_tools.config import lib_entry

    (folder / "options").write_text("+timescale+1ns/1ps\n")
    # Under -g2012, an `always @*` block that reads only initialised registers never starts.
    command: list[str | Path] = [
        "iverilog",
        "-g2005",
        "-f",
        "options",
        _DEFINE,
        "-s",
        "harness",
        "-o",
        "harness",
    ]
    command += [f"-I{source.parent}" for source in sources]
    command += ["-s", "waves", Path(__file__).with_name("waves.v")] if waves else []
    run_program("iverilog", [*command, *sources], folder)
    return ["vvp", "-n", "-m", lib_entry("vpi", "icarus"), "harness"]


def build_verilator(sources: Sequence[Path], folder: Path, waves: bool) -> list[str]:
    """As `build_icarus`. Only the harness's ports are public, so Verilator is free to optimise the core."""
    from cocotb_tools.config import libs_dir, share_dir

    log.info("Compiling the core with Verilator.")
    # `make` cannot take paths with spaces, so everything it needs is brought into the folder.
    shutil.copy(share_dir / "lib" / "verilator" / "verilator.cpp", folder)
    (folder / "cocotb").symlink_to(libs_dir)
    includes = [f"-I{source.parent}" for source in sources]
    (folder / "public.vlt").write_text('`verilator_config\npublic_flat_rw -module "harness" -var "*"\n')
    command = ["verilator", "--cc", "--exe", "--vpi", "--no-timing", "-Mdir", ".", "--no-MMD", _DEFINE]
    command += ["--top-module", "harness", "--prefix", "Vtop", "-o", "harness", "--timescale", "1ns/1ps"]
    command += ["-Wno-fatal", "-Wno-lint", "-Wno-style", *(["--trace"] if waves else []), *includes]
    command += ["-LDFLAGS", "-Wl,-rpath,cocotb -Lcocotb -lcocotbvpi_verilator"]
    run_program("verilator", [*command, "public.vlt", "verilator.cpp", *sources], folder)

    def make(*targets: str) -> None:
        jobs = f"-j{os.cpu_count() or 1}"
        command = ["make", jobs, "-f", "Vtop.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O1", *targets]
        run_program("make", command, folder, env={"MAKEFLAGS": ""})

    def keep_runtime(entry: Path) -> None:
        make()
        for compiled in folder.glob("verilated*.o"):
            shutil.copy(compiled, entry)

    # Verilator's own library takes longer to compile than most cores, and is the same for all.
    runtime = list(cached([str(recent_verilator()), str(waves)], keep_runtime).iterdir())
    for compiled in runtime:
        if not (folder / compiled.name).exists():
            shutil.copy(compiled, folder)
    make(*(f"--old-file={compiled.name}" for compiled in runtime))
    return [str(folder / "harness"), *(["--trace"] if waves else [])]


def play_under_cocotb(bench: Bench, command: list[str], folder: Path, progress: Progress) -> list[Outcome]:
    from cocotb_tools.config import pygpi_entry_point
    from find_libpython import find_libpython

    library = find_libpython()
    require(library, "cocotb needs Python's shared library: install it (`sudo apt install libpython3-dev`)")
    (folder / "bench.pickle").write_bytes(pickle.dumps(bench))
    env = {
        "GPI_USERS": f"{library};{pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "COCOTB_TOPLEVEL": "harness",
        "COCOTB_TEST_MODULES": "alnhdl.sim.cocotb_bench",
        "COCOTB_TRUST_INERTIAL_WRITES": "1",  # safe: the bench writes on falling edges only
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }
    output = run_program("cocotb", command, folder, env=env, watch=lambda news: progress(news.count("\x06")))
    if not (folder / "outcomes.pickle").exists():
        raise ToolFailed("the cocotb bench stopped early:\n" + output.replace("\x06", "")[-2000:], output)
    return pickle.loads((folder / "outcomes.pickle").read_bytes())


def play_in_amaranth(bench: Bench, harness: Any, waves: Path | None, progress: Progress) -> list[Outcome]:
    from amaranth.sim import Simulator

    async def drive(context: Any) -> None:
        def read(name: str) -> str:
            signal = getattr(harness, name)
            return f"{context.get(signal):0{len(signal)}b}"

        for inputs in bench.steps(read, progress):
            for name, value in inputs.items():
                context.set(getattr(harness, name), int(value))
            await context.tick()
            if not context.get(harness.call):
                await context.posedge(harness.call)

    simulator = Simulator(harness)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    with simulator.write_vcd(str(waves)) if waves else nullcontext():
        simulator.run()
    return bench.outcomes
