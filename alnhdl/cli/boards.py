"""`alnhdl boards`."""

import click

from alnhdl.cli.common import json_option, show


@click.command("boards")
@json_option
def command(as_json: bool) -> None:
    """List the boards that --board knows by name."""
    from alnhdl.boards import all_boards

    keys = ("name", "family", "luts", "block_rams", "description")
    rows = [(b.name, b.family.name, b.luts, b.block_rams, b.description) for b in all_boards()]
    line = "{:15}{:7}{:>7}{:>12}  {}".format
    text = "\n".join(line(*row) for row in [("name", "family", "LUTs", "block RAMs", ""), *rows])
    show({"boards": [dict(zip(keys, row, strict=True)) for row in rows]}, as_json, text)
