"""`alnhdl export`."""

from pathlib import Path
from typing import Any

import click

from alnhdl.cli.common import core_options, json_option, keep_inputs, model_argument, output_option, show

_SUFFIXES = {".v": "verilog", ".sv": "verilog", ".c": "c", ".h": "c"}
_FOR_GATEWARE = ("target", "arch", "pipeline", "input_beat", "scores", "blank", "lanes", "window", "axi")


@click.command("export")
@model_argument
@click.option(
    "--format", "language", type=click.Choice(["verilog", "c"]), help="Default: by the file's suffix."
)
@output_option("The file to write.")
@click.option("--name", help="The Verilog module's name, or the prefix of the C names.")
@core_options
@click.option(
    "--window", is_flag=True, help="Take a time series a step at a time: --input-beat features a step."
)
@click.option("--axi", is_flag=True, help="Give the core AXI4-Stream ports.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    model_path: Path,
    language: str | None,
    output: Path,
    name: str | None,
    options: Any,
    window: bool,
    axi: bool,
    as_json: bool,
) -> None:
    """Write a model as one self-contained Verilog or C99 file."""
    from alnhdl.atomic import write_atomically
    from alnhdl.errors import require
    from alnhdl.model import load
    from alnhdl.progress import log

    keep_inputs(output, model_path)
    language = language or _SUFFIXES.get(output.suffix.lower())
    require(language, "pass --format verilog or --format c")
    model = load(model_path)
    result: dict[str, Any] = {"file": output, "format": language}
    if language == "c":
        from alnhdl.export.c_source import to_c

        for key in _FOR_GATEWARE:
            given = context.get_parameter_source(key) != click.core.ParameterSource.DEFAULT
            require(not given, f"--{key.replace('_', '-')} is for Verilog, not for C")
        text, what = to_c(model, "alnhdl" if name is None else name), "the model"
    else:
        from alnhdl.gateware.axi import to_axi_verilog
        from alnhdl.gateware.cores import build_core
        from alnhdl.gateware.verilog import to_verilog

        core = build_core(model, options, window=window)
        write = to_axi_verilog if axi else to_verilog
        text, what = write(core, "alnhdl_core" if name is None else name), f"the {core.arch} core"
        result |= {
            "arch": core.arch,
            "latency_cycles": core.latency,
            "cycles_per_sample": core.cycles_per_sample,
        }
    write_atomically(output, text)
    log.info(f"Wrote {what} to {output}.")
    if as_json:
        show(result, as_json)
