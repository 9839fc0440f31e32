"""`alnhdl run`."""

import operator
from dataclasses import dataclass, field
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
_MOST_REPLAYED_BYTES = 1 << 29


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

    outcome = _Outcome({"samples": len(codes)})
    with SerialBoard(model=model, resume=learn or bool(threshold), **connection) as board:
        if threshold:
            board.set_threshold(threshold)
        if replay:
            outcome.replay(board, codes, taught, replay)
        else:
            answers = outcome.learn(board, codes, taught) if learn else outcome.ask(board, codes)
            if targets is not None:
                outcome.result[METRICS[model.task]] = quality(
                    model.task, targets, word_answers(model, answers)
                )
        if save:
            outcome.save(board, save)
    show(outcome.result | {"resent_frames": board.resent}, as_json)
    if outcome.faults:
        raise CheckFailed("\n".join(["the board disagrees with the Python model:", *outcome.faults]))


@dataclass
class _Outcome:
    """Has the board and the Python model do the same work, and notes where they differ."""

    result: dict[str, Any]
    faults: list[str] = field(default_factory=list)
    learned: Model | None = None  # what the board should hold by now

    def ask(self, board: SerialBoard, codes: np.ndarray) -> list[int]:
        return self._compare(board.output_words(codes), board.model.output_words(codes))

    def learn(self, board: SerialBoard, codes: np.ndarray, labels: list[int]) -> list[int]:
        return self._compare(board.learn_words(codes, labels), self._learn_in_python(board, codes, labels))

    def replay(self, board: SerialBoard, codes: np.ndarray, labels: list[int], epochs: int) -> None:
        report = board.replay_words(codes, labels, epochs)
        self.result |= {"mismatches": None} | report._asdict()
        if report.patterns * (codes[0].nbytes + 32) > _MOST_REPLAYED_BYTES:
            log.warning("This replay is too long to repeat in Python, so it is not checked.")
            return
        expected = self._learn_in_python(board, np.tile(codes, (epochs, 1)), labels * epochs)
        errors = sum(map(operator.ne, expected, labels * epochs))
        self.result["mismatches"] = abs(report.errors - errors)  # at least: only the count comes back
        if report.errors != errors:
            self.faults.append(f"the board made {report.errors:,} errors, the Python model {errors:,}")

    def save(self, board: SerialBoard, path: Path) -> None:
        board.read_model().save(path)
        log.info(f"Wrote what the board has learned to {path}.")
        if self.learned:
            self.result["state_matches"] = board.model.digest == self.learned.digest
            if not self.result["state_matches"]:
                self.faults.append("the board has learned another state")

    def _compare(self, answers: list[int], expected: list[int]) -> list[int]:
        wrong = [row for row, answer in enumerate(answers) if answer != expected[row]]
        self.result["mismatches"] = len(wrong)
        for row in wrong[:_ROWS_NAMED]:
            self.faults.append(f"row {row + 1}: the board answers {answers[row]}, the model {expected[row]}")
        return answers

    def _learn_in_python(self, board: SerialBoard, codes: np.ndarray, labels: list[int]) -> list[int]:
        from alnhdl.learn.online import learn_stream

        start, capacity = board.model, board.identity.capacity
        expected, self.learned = learn_stream(start, codes, labels, True, capacity)
        before, after = start.scorer, self.learned.scorer
        if isinstance(before, Nearest) and isinstance(after, Nearest) and not start.layers:
            self.result["full"] = len(after.values) >= capacity[0]
            if lost := len(before.values) + len(codes) - len(after.values):
                log.warning(f"The board is full at {capacity[0]:,} patterns; {lost:,} rows were not learned.")
        return expected
