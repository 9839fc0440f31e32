"""The HTML report: one page, with no script and nothing to fetch."""

from typing import Any

import numpy as np

from alnhdl.data import Dataset, count_features
from alnhdl.export.drawing import draw_tree, heat_map
from alnhdl.export.facts import count_gates, output_meaning, port_rows
from alnhdl.export.influence import field_influence
from alnhdl.export.rendering import render
from alnhdl.model import Model
from alnhdl.model.metrics import METRICS, quality
from alnhdl.netlist.cost import lut_breakdown
from alnhdl.netlist.family import Family
from alnhdl.netlist.lowering import is_all_logic

_CLASSES = 64  # shown one by one
_RANKED = 8
_POINTS = 1500
_PORTS = 200


def to_html(
    model: Model, family: Family, data: Dataset | None = None, title: str = "Model", source: str = ""
) -> str:
    """Describe a model, its size on `family`, and how it does on labelled `data` from the file `source`."""
    codes = None if data is None else model.layout.codes(data.features)
    return render(
        "report.html",
        {"count": "{:,}".format, "figure": _figure},
        model=model,
        title=title,
        source=source,
        family=family.name,
        features=count_features(model.layout),
        metric=METRICS[model.task],
        gates=count_gates(model) if model.kind == "aln" else None,
        results=None
        if data is None or codes is None
        else _results(model, data.targets, model.outputs(codes)),
        luts=lut_breakdown(model, family) if is_all_logic(model) else None,
        looks=_looks(model, codes),
        tree=draw_tree(model),
        ports=port_rows(model, 4 if model.layout.image_shape else _PORTS),
        output=output_meaning(model),
    )


def _figure(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _results(model: Model, truth: np.ndarray | None, outputs: np.ndarray) -> dict[str, Any]:
    answers = model.answers(outputs)
    results: dict[str, Any] = {"rows": len(outputs), "quality": None}
    if truth is None:
        return results
    results["quality"] = quality(model.task, truth, answers)
    if model.task == "regress":
        low, high = min(truth.min(), answers.min()), max(truth.max(), answers.max())
        points = (np.stack([truth, answers], 1)[:: len(truth) // _POINTS + 1] - low) / (high - low or 1)
        return results | {
            "points": points.round(3).tolist(),
            "low": float(low),
            "high": float(high),
            "error": float(np.abs(truth - answers).mean()),
        }
    if model.task == "multilabel":
        counts = (np.count_nonzero(bits, 0).tolist() for bits in (truth, answers, truth & answers))
        return results | {"labels": list(zip(model.classes, *counts, strict=True))}
    return results | _confusion(model, truth, outputs)


def _confusion(model: Model, truth: np.ndarray, outputs: np.ndarray) -> dict[str, Any]:
    """Count [true class, answer]. Labels that the model never saw get rows after its own."""
    own = (
        dict(zip(model.class_values.tolist(), model.classes, strict=True)) if model.task == "classify" else {}
    )
    places = {value: place for place, value in enumerate(own)}
    labels = truth.tolist()
    for label in sorted(set(labels) - set(places), key=str):
        places[label] = len(places)
    names = [own.get(value, str(value)) for value in places]
    pairs, counts = np.unique(
        np.stack([[places[label] for label in labels], outputs], 1), axis=0, return_counts=True
    )
    if max(len(names), len(model.classes)) > _CLASSES:
        wrong = (
            (count, row, column)
            for count, (row, column) in zip(counts.tolist(), pairs.tolist(), strict=True)
            if row != column or not own
        )
        return {
            "mistakes": [
                (names[row], model.classes[column], count)
                for count, row, column in sorted(wrong, reverse=True)[:20]
            ]
        }
    matrix = np.zeros((len(names), len(model.classes)), int)
    matrix[pairs[:, 0], pairs[:, 1]] = counts
    return {"confusion": list(zip(names, matrix.tolist(), strict=True))}


def _looks(model: Model, codes: np.ndarray | None) -> list[dict[str, Any]]:
    """For each class, a heat map or its leading columns."""
    names = model.classes[:_CLASSES] or model.label_columns[:1] or ("the answer",)
    matters, moves = field_influence(model, list(range(len(names))), codes)
    if not matters.any():
        return []
    if shape := model.layout.image_shape:
        pictures = moves if moves.any() else matters
        return [
            {"name": name, "image": heat_map(picture.reshape(*shape[:2], -1).sum(2))}
            for name, picture in zip(names, pictures, strict=True)
        ]
    looks = []
    for name, weights, slopes in zip(names, matters, moves, strict=True):
        ranked = [index for index in np.argsort(-weights, kind="stable")[:_RANKED] if weights[index]]
        columns = [
            (
                model.layout.fields[i].name,
                weights[i] / weights.sum(),
                np.sign(slopes[i]) * (abs(slopes[i]) > weights[i] / 8),
            )
            for i in ranked
        ]
        looks.append({"name": name, "columns": columns})
    return looks
