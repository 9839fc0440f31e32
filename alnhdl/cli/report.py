"""`alnhdl report`."""

from pathlib import Path

import click

from alnhdl.cli import common
from alnhdl.data.dataset import Reading


@click.command("report")
@common.model_argument
@common.optional_data_argument
@common.output_option("The HTML file to write.")
@common.target_option
@common.label_option
@common.reading_options
@common.json_option
def command(
    model_path: Path,
    data_path: Path | None,
    output: Path,
    target: str | None,
    labels: tuple[str, ...],
    reading: Reading,
    as_json: bool,
) -> None:
    """Write one self-contained HTML page: results on DATA, size, what each class looks at, and the ports."""
    from alnhdl.atomic import write_atomically
    from alnhdl.data import read_for
    from alnhdl.export.report import to_html
    from alnhdl.model import load
    from alnhdl.netlist.family import family_named
    from alnhdl.progress import log

    common.keep_inputs(output, model_path, data_path)
    model = load(model_path)
    data = read_for(model, data_path, reading, labels, labelled=True) if data_path else None
    family = family_named(target or str(model.training.get("target") or "xc7"))
    names = (click.format_filename(path or "", shorten=True) for path in (model_path, data_path))
    write_atomically(output, to_html(model, family, data, *names))
    log.info(f"Wrote {output}.")
    if as_json:
        common.show({"file": output}, as_json)
