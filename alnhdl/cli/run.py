"""`alnhdl run`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from alnhdl.cli.common import (
    data_argument,
    json_option,
    keep_inputs,
    label_option,
    model_argument,
    reading_options,
    require_writable,
    show,
)
from alnhdl.cli.serial_options import port_options
from alnhdl.data.dataset import Reading
from alnhdl.errors import CheckFailed, require
from alnhdl.host import SerialBoard
from alnhdl.host.labels import label_words, word_answers
from alnhdl.model import Model, Nearest, load
from alnhdl.model.metrics import METRICS, quality
from alnhdl.progress import log

_ROWS_NAMED = 5


@click.command("run")
@model_argument
@data_argument
@port_options
@click.option("--rows", type=click.IntRange(1), help="Send only the first rows.")
@click.option("--learn", is_flag=True, help="Have an adaptive core learn each row after answering it.")
@click.option(
    "--save",
    type=click.Path(path_type=Path, readable=False, dir_okay=False),
    metavar="MODEL",
    help="Read back what the board has learned, as a model file.",
)
@click.option(
    "--replay",
    type=click.IntRange(1, 65535),
    metavar="EPOCHS",
    help="Store the rows on the board, and learn them there at full speed.",
)
@click.option(
    "--threshold", type=click.IntRange(1), help="First set a learning WiSARD's bleaching threshold."
)
@label_option
@reading_options
@json_option
def command(
    model_path: Path,
    data_path: Path,
    connection: dict[str, Any],
    rows: int | None,
    learn: bool,
    save: Path | None,
    replay: int | None,
    threshold: int | None,
    labels: tuple[str, ...],
    reading: Reading,
    as_json: bool,
) -> None:
    """Send rows to a board, and check each answer against the Python model."""
    from alnhdl.data import read_for

    for name, given in (("--save", save), ("--replay", replay)):
        require(learn or not given, f"{name} needs --learn")
    if save:
        require_writable(save)
        keep_inputs(save, data_path)
    model = load(model_path)
    data = read_for(model, data_path, reading, labels, labelled=True if learn or labels else None)
    require(not learn or data.targets is not None, f"--learn needs labels, and {data_path} has none")
    codes = model.layout.codes(data.features)[:rows]
    targets = None if data.targets is None else data.targets[:rows]
    taught = label_words(model, targets) if learn else []

    result: dict[str, Any] = {"samples": len(codes)}
    with SerialBoard(model=model, resume=learn or bool(threshold), **connection) as board:
        if threshold:
            board.set_threshold(threshold)
        if learn:
            answers, expected, final = _teach(board, codes, taught, replay, result)
        else:
            answers, expected = board.output_words(codes), board.model.output_words(codes)
        if save:
            board.read_model().save(save)
            log.info(f"Wrote what the board has learned to {save}.")
            result["state_matches"] = board.model.digest == final.digest
    wrong = [row for row, (got, wanted) in enumerate(zip(answers, expected, strict=True)) if got != wanted]
    result = {"mismatches": len(wrong)} | result | {"resent_frames": board.resent}
    if targets is not None and not replay:
        result[METRICS[model.task]] = quality(model.task, targets, word_answers(model, answers))
    show(result, as_json)
    faults = [
        f"row {at + 1}: the board answers {answers[at]}, the Python model {expected[at]}" for at in wrong
    ]
    if replay and result["errors"] != result["expected_errors"]:
        faults.append("the board and the Python model made a different number of errors")
    if not result.get("state_matches", True):
        faults.append("the board has learned another state than the Python model")
    if faults:
        raise CheckFailed("\n".join(["the board disagrees with the model:", *faults[:_ROWS_NAMED]]))


def _teach(
    board: SerialBoard, codes: np.ndarray, labels: list[int], epochs: int | None, result: dict[str, Any]
) -> tuple[list[int], list[int], Model]:
    """Return the board's answers, the Python model's, and the state that the board should now have."""
    from alnhdl.learn.online import learn_stream

    start, capacity = board.model, board.identity.capacity
    if epochs:
        report, answers = board.replay_words(codes, labels, epochs), []
        codes, labels = np.tile(codes, (epochs, 1)), labels * epochs
    else:
        answers = board.learn_words(codes, labels)
    expected, final = learn_stream(start, codes, labels, True, capacity)
    if isinstance(start.scorer, Nearest) and isinstance(final.scorer, Nearest) and not start.layers:
        result["full"] = len(final.scorer.values) >= capacity[0]
        if lost := len(start.scorer.values) + len(codes) - len(final.scorer.values):
            log.warning(
                f"The board is full at {capacity[0]:,} patterns: the last {lost:,} rows were not learned."
            )
    if epochs:
        errors = sum(answer != label for answer, label in zip(expected, labels, strict=True))
        result |= report._asdict() | {"expected_errors": errors}
        return [], [], final
    return answers, expected, final
