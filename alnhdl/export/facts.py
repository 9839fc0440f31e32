"""What `info` and the report say about a model."""

from typing import Any

from alnhdl.data.formats import listing
from alnhdl.data.summary import describe_field
from alnhdl.model import Category, Field, Labels, Model, Trees
from alnhdl.model.heads import Quantity
from alnhdl.model.layout import Unused, Word

_PORT_LINES = 60


def model_facts(model: Model) -> dict[str, Any]:
    layout, head = model.layout, model.head
    scaling = {"zero": head.zero, "scale": head.scale} if isinstance(head, Quantity) else {}
    facts = {
        "kind": model.kind,
        "task": model.task,
        "classes": model.classes,
        "label_columns": model.label_columns,
        "inputs": [
            _input(field, offset) for field, offset in zip(layout.fields, layout.offsets, strict=False)
        ],
        "image_shape": layout.image_shape,
        "output": {"width": model.output_width} | scaling,
        "encoder_bits": len(model.encoder),
        "digest": model.digest.hex(),
        "training": model.training,
    }
    return facts | ({"gates": count_gates(model)} if model.kind == "aln" else {})


def count_gates(model: Model) -> int:
    """Count an ALN's two-input gates, as they were before any were collapsed into tables."""
    noted = model.training.get("gates")
    counted = sum(layer.gates for layer in model.layers if isinstance(layer, Trees))
    return counted or (noted if isinstance(noted, int) else 0)


def _input(field: Field, offset: int) -> dict[str, Any]:
    place = {"name": field.name, "offset": offset, "width": field.width}
    if isinstance(field, Unused):
        return place | {"reason": field.reason}
    if isinstance(field, Category):
        return place | {key: getattr(field, key) for key in ("categories", "unknown", "missing")}
    keys = (
        "signed",
        "zero",
        "scale",
        "min",
        "max",
        "missing",
        *(("column", "word") if isinstance(field, Word) else ()),
    )
    return place | {key: getattr(field, key) for key in keys}


def port_rows(model: Model, most: int) -> list[tuple[str, str, str]]:
    """Return the bits, the name and the meaning of the first fields of the input word."""
    return [
        (f"{offset + field.width - 1}:{offset}" if field.width else "", field.name, describe_field(field))
        for field, offset in zip(model.layout.fields[:most], model.layout.offsets, strict=False)
    ]


def output_meaning(model: Model) -> str:
    if isinstance(model.head, Quantity):
        return f"an unsigned number, worth {model.head.zero:.8g} + {model.head.scale:.8g} * out_data"
    return "one bit for each label" if isinstance(model.head, Labels) else "the index of the class"


def model_text(model: Model) -> str:
    layout, notes = model.layout, dict(model.training)
    lines = [f"Model:     {_plain(model.kind)}, to {model.task}"]
    if model.classes:
        lines.append(f"Classes:   {listing(model.classes, 40)}")
    if luts := notes.pop("luts", None):
        lines.append(_plain(f"Size:      about {luts} LUTs on {notes.pop('target', 'xc7')}"))
    if model.kind == "aln":
        lines.append(f"Gates:     {count_gates(model):,}")
    if notes:
        settings = (
            f"{key}={f'{value:.4g}' if isinstance(value, float) else value}" for key, value in notes.items()
        )
        lines.append(_plain(f"Training:  {', '.join(settings)}"))
    lines.append(f"out_data:  {model.output_width} bits, {output_meaning(model)}")
    pixels = (
        f", an image of {' x '.join(map(str, layout.image_shape))} row by row" if layout.image_shape else ""
    )
    lines.append(f"in_data:   {layout.width:,} bits{pixels}")
    rows = port_rows(model, _PORT_LINES if len(layout.fields) <= _PORT_LINES else 4)
    widest = min(max(len(_plain(name)) for _, name, _ in rows), 30)
    lines += [f"{bits:>9}  {_plain(name):<{widest}}  {_plain(meaning)}" for bits, name, meaning in rows]
    if len(rows) < len(layout.fields):
        lines.append(f"{'':9}  and {len(layout.fields) - len(rows):,} more, which --json lists")
    return "\n".join(lines)


def _plain(text: str) -> str:
    """Keep a name from steering the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
