"""Raw rows to codes: the only step that happens outside the gateware."""

from typing import Any

import numpy as np

from alnhdl.model.layout import Layout, Number


def to_codes(layout: Layout, rows: Any) -> np.ndarray:
    table = np.asarray(rows).reshape(len(rows), len(layout.fields))
    codes = np.empty(table.shape, layout.dtype)
    for index, field in enumerate(layout.fields):
        if isinstance(field, Number):
            exact = np.floor((table[:, index].astype(float) - field.zero) / field.scale + 0.5)
            codes[:, index] = np.nan_to_num(np.clip(exact, field.min, field.max), nan=field.missing)
        else:
            known = {name: code for code, name in enumerate(field.categories)}
            codes[:, index] = [known.get(str(value), field.unknown) for value in table[:, index]]
    return codes
