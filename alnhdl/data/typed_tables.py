"""Tables in binary files: workbooks and Parquet."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alnhdl import limits
from alnhdl.data.dataset import CELLS, Reading, foreign_errors
from alnhdl.data.formats import listing
from alnhdl.data.header import Row
from alnhdl.data.table import TEXT, Table, checked_names, table_from_rows
from alnhdl.errors import InputError, require
from alnhdl.progress import log

WORKBOOK_BYTES = 1 << 31  # unpacked


def read_workbook(path: Path, reading: Reading, known: Collection[str]) -> Table:
    import openpyxl

    with foreign_errors("a workbook"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        limits.at_most(unpacked, WORKBOOK_BYTES, "bytes of workbook")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [sheet.title for sheet in book.worksheets]
        title = reading.sheet or titles[0]
        require(title in titles, f"--sheet: it has no sheet {title!r}, only {listing(titles)}")
        others = f"; --sheet takes another of {listing(titles)}" if len(titles) > 1 else ""
        log.info(f"Reading the {'' if reading.sheet else 'first '}sheet, {title!r}{others}.")
        book[title].reset_dimensions()  # some writers state them wrongly
        rows = list(_sheet_rows(book[title]))
    width = max((len(cells) for _, cells in rows), default=0)
    return table_from_rows(
        ((line, cells + [""] * (width - len(cells))) for line, cells in rows), reading, known, "row"
    )


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield line, cells


def read_parquet(path: Path, reading: Reading, known: Collection[str]) -> Table:
    from pyarrow import parquet

    with foreign_errors("a Parquet file"), path.open("rb") as source:
        file = parquet.ParquetFile(source)
        limits.at_most(file.metadata.num_rows, limits.ROWS, "rows")
        limits.at_most(file.metadata.num_rows * file.metadata.num_columns, CELLS, "cells")
        table = file.read()
        table.validate(full=True)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        kept = [i for i, name in enumerate(table.column_names) if name not in index or name in known]
        names = checked_names([table.column_names[i] for i in kept])
        columns = [_plain(name, table.column(i)) for name, i in zip(names, kept, strict=True)]
    return Table(names, columns, np.arange(1, table.num_rows + 1), unit="row")


def _plain(name: str, chunks: pa.ChunkedArray) -> pa.ChunkedArray:
    """Leave numbers as they are, and spell the rest as a text file would."""
    kind = chunks.type.value_type if pa.types.is_dictionary(chunks.type) else chunks.type
    if pa.types.is_nested(kind):
        raise InputError(f"column {name!r} holds {kind}, but a cell must be a number or a text")
    column = chunks.cast(kind)
    if pa.types.is_integer(kind):
        return column
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if pa.types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    return pc.utf8_trim_whitespace(column.cast(TEXT)).fill_null("")
