"""Running an lf program: a model for each output, trained or loaded, then tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from alnhdl.errors import InputError
from alnhdl.learn.adaptive_codes import nearest_code, random_walk, walk_encoder
from alnhdl.learn.adaptive_epochs import epochs, new_trees
from alnhdl.lf.program import Column, Program
from alnhdl.model import Layout, Level, Model, Number, load
from alnhdl.model.storage import MAGIC
from alnhdl.model.teaching import can_adapt, trees_of
from alnhdl.progress import log, progress_bar

_COUNTER_BITS = 4  # a table has no noise, and steadier counters learn it sooner
_REAL_CODES = 255  # a real column gets at least 8 bits


@dataclass(frozen=True)
class Outcome:
    models: tuple[Model, ...]  # one for each output
    epochs: int
    training_correct: int  # rows with every output at the right level
    answers: np.ndarray  # [test row, output]
    errors: np.ndarray  # [test row, output], in levels

    @property
    def histograms(self) -> list[list[int]]:
        """For each output, the test rows that are 0, 1, 2 and so on levels out."""
        return [np.bincount(errors).tolist() for errors in self.errors.T]


def run(program: Program, seed: int = 0) -> Outcome:
    """Train, test, and save the trees if the program says so."""
    if program.save:
        _check_save(program, program.save)
    rng = np.random.default_rng(seed)
    models = _load(program, program.load) if program.load else _untrained(program, rng, seed)
    codes, levels = _quantized(models, program.training)

    def correct() -> int:
        return int(np.all(_outputs(models, codes) == levels, 1).sum())

    lessons = (
        epochs(model, codes, own, rng, grows=True) for model, own in zip(models, levels.T, strict=True)
    )
    rounds, done = zip_longest(*lessons), 0
    with progress_bar("Adapting", program.max_epochs, "epoch") as bar:
        while (
            done < program.max_epochs and correct() < program.min_correct and (taught := next(rounds, None))
        ):
            models, done = [new or old for new, old in zip(taught, models, strict=True)], done + 1
            bar.update()
    right = correct()
    if right < program.min_correct:
        log.warning("`min correct` was not reached; raise `size`, `vote` or `max epochs`.")
    if program.save:
        save_models(models, program.save)
    codes, levels = _quantized(models, program.test)
    outputs = _outputs(models, codes)
    answers = np.stack([model.answers(own) for model, own in zip(models, outputs.T, strict=True)], 1)
    return Outcome(tuple(models), done, right, answers, np.abs(outputs - levels))


def model_paths(path: Path, count: int) -> list[Path]:
    """A model has one output, so several go to `name.1.aln`, `name.2.aln` and so on."""
    return [path] if count == 1 else [path.parent / f"{path.stem}.{n + 1}{path.suffix}" for n in range(count)]


def save_models(models: Sequence[Model], path: Path) -> None:
    for model, own in zip(models, model_paths(path, len(models)), strict=True):
        model.save(own)
        log.info("Saved %s.", own)


def _check_save(program: Program, path: Path) -> None:
    """A program may come from anywhere, so it may replace nothing but a model."""
    source, token = program.source, program.source["save tree to"].values[0]
    try:
        source.require(path.parent.is_dir(), token, f"there is no folder {path.parent}")
        for own in filter(Path.exists, model_paths(path, len(program.outputs))):
            source.require(own.is_file(), token, f"{own} is not a file")
            with own.open("rb") as file:
                source.require(file.read(len(MAGIC)) == MAGIC, token, f"{own} exists, and is not a model")
    except OSError as error:
        raise source.error(token, f"cannot write {path}: {error.strerror}") from error


def _load(program: Program, path: Path) -> list[Model]:
    source, models = program.source, []
    token = source["load tree from"].values[0]
    for own, output in zip(model_paths(path, len(program.outputs)), program.outputs, strict=True):
        try:
            model = load(own)
        except InputError as error:
            raise source.error(token, str(error)) from error
        usable = can_adapt(model) and isinstance(model.head, Level) and "coding" in model.training
        source.require(usable, token, f"{own} was not saved by an lf program")
        trees = trees_of(model)
        saved = model.training | {"size": trees.leaves.shape[1], "vote": trees.vote}
        saved["domain dimension"] = len(model.layout.fields)
        asked = {"domain dimension": len(program.inputs), "size": program.leaves, "vote": program.vote}
        for name, value in (asked | _notes(program, output)).items():
            if name in source and saved.get(name) != value:
                raise source.error(source[name].start, f"the trees in {own} have {name} = {saved.get(name)}")
        models.append(model)
    return models


def _notes(program: Program, output: Column) -> dict[str, str]:
    columns = (*program.inputs, output)
    return {
        "coding": " ".join(f"{column.bits}:{column.step}" for column in columns),
        "quantization": " ".join(str(column.levels) for column in columns),
        "smallest": " ".join(f"{column.smallest:.15g}" for column in columns),
        "largest": " ".join(f"{column.largest:.15g}" for column in columns),
    }


def _untrained(program: Program, rng: np.random.Generator, seed: int) -> list[Model]:
    walks, inputs = [], len(program.inputs)
    for column, token in zip(program.inputs + program.outputs, program.source["coding"].values, strict=True):
        try:
            walks.append(random_walk(rng, column.levels, column.bits, column.step))
        except InputError as error:
            raise program.source.error(token, str(error)) from error
    values = np.concatenate([program.training, program.test])
    fields, cuts = zip(
        *(_field(f"x{n + 1}", c, values[:, n]) for n, c in enumerate(program.inputs)), strict=True
    )
    layout, encoder = Layout(fields), walk_encoder(zip(range(inputs), cuts, walks, strict=False))
    assert program.leaves
    depth, models = program.leaves.bit_length() - 1, []
    for number, (column, walk) in enumerate(zip(program.outputs, walks[inputs:], strict=True), 1):
        trees = new_trees(rng, len(encoder), column.bits, depth, program.vote or 1, _COUNTER_BITS)
        decoder = nearest_code(1 + len(encoder), walk, np.arange(column.levels)[:, None])
        steps = column.levels - 1
        head = Level(steps.bit_length(), column.smallest, (column.largest - column.smallest) / steps)
        label = "y" if len(program.outputs) == 1 else f"y{number}"
        notes: dict[str, Any] = {"trainer": "adaptive", "seed": seed, **_notes(program, column)}
        parts = (layout, encoder, (trees,), decoder, head)
        models.append(Model("aln", "regress", *parts, label_columns=(label,), training=notes))
    return models


def _field(name: str, column: Column, values: np.ndarray) -> tuple[Number, np.ndarray]:
    """Return a column's format, and the code at which each level after the first begins."""
    steps, zero, scale = column.levels - 1, 0.0, 1.0
    if np.all(np.append(values, [column.smallest, column.largest]) % 1 == 0):
        low, high = int(column.smallest), int(column.largest)
    else:  # an odd number of codes to a level keeps the borders between levels exact
        low, high = 0, steps * (-(-_REAL_CODES // steps) | 1)
        zero, scale = column.smallest, (column.largest - column.smallest) / high
    width = max(high, ~low).bit_length() + (low < 0)
    cuts = [low - (1 - 2 * level) * (high - low) // (2 * steps) for level in range(1, column.levels)]
    return Number(name, width, low, high, low < 0, zero, scale, missing=low), np.array(cuts)


def _quantized(models: list[Model], table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' input codes and output levels."""
    layout, levels = models[0].layout, []
    inputs, outputs = np.hsplit(table, [len(layout.fields)])
    for model, values in zip(models, outputs.T, strict=True):
        assert isinstance(model.head, Level)
        level = np.floor((values - model.head.zero) / model.head.scale + 0.5)
        levels.append(np.clip(level, 0, model.scorer.bounds.max()).astype(np.int64))
    return layout.codes(inputs) if len(table) else inputs.astype(layout.dtype), np.stack(levels, 1)


def _outputs(models: list[Model], codes: np.ndarray) -> np.ndarray:
    return np.stack([model.outputs(codes) for model in models], 1)
