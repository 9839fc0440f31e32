"""`alnhdl train`."""

import json
import time
from pathlib import Path
from typing import Any

import click

from alnhdl.cli import common
from alnhdl.data import Reading
from alnhdl.errors import InputError, require
from alnhdl.learn.trainers import MODELS, TRAINERS
from alnhdl.progress import log

_TRAINERS = "; ".join(
    f"{model}: {', '.join(dict.fromkeys(each.name for each in TRAINERS if each.model == model))}"
    for model in MODELS
)
_TASKS = tuple(dict.fromkeys(task for trainer in TRAINERS for task in trainer.tasks))


@click.command()
@common.data_argument
@common.output_option("The model file to write.")
@click.option("--model", type=click.Choice(MODELS), help=f"The model's family; {MODELS[0]} by default.")
@click.option("--trainer", metavar="NAME", help=f"How it learns; the first by default. {_TRAINERS}.")
@common.label_option
@click.option("--task", type=click.Choice(_TASKS), help="By default, judged from the labels.")
@click.option("--luts", type=click.IntRange(1), help="A ceiling on the parallel core, encoder included.")
@common.target_option
@common.board_option()
@click.option("--effort", type=click.Choice(["quick", "normal", "max"]), help="Trades time for accuracy.")
@common.seed_option
@click.option(
    "--input", "inputs", multiple=True, metavar="COLUMN=FORMAT", help="Such as adc*=u12 or t=q4.12."
)
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Any parameter of the estimator."
)
@common.reading_options
@common.json_option
def command(
    data_path: Path,
    output: Path,
    labels: tuple[str, ...],
    task: str | None,
    seed: int,
    inputs: tuple[str, ...],
    settings: tuple[str, ...],
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on DATA: a table, an .npz, an IDX image file, or a folder of class-named folders."""
    started = time.perf_counter()
    from alnhdl.data import count_features, describe_columns, infer_layout, parse_inputs, read_data
    from alnhdl.estimators.problems import make_problem
    from alnhdl.estimators.recipe import DEFAULT_TARGET, Recipe
    from alnhdl.model.metrics import METRICS

    common.keep_inputs(output, data_path)
    options |= {"random_state": seed, "input_formats": parse_inputs(inputs)}
    recipe = Recipe.of(options | dict(map(_setting, settings)))
    data = read_data(data_path, labels, task, reading=reading, formats=recipe.input_formats)
    trainer = recipe.trainer_for(data.task)
    trainer.checked(recipe.settings)
    layout = infer_layout(data.features, recipe.input_formats)
    log.info("\n  ".join(["Columns:", *describe_columns(layout)]))
    problem = make_problem(
        layout, data.features, data.targets, data.task, data.label_columns, class_weight=recipe.class_weight
    )
    if not (recipe.target or recipe.board):
        log.info(
            f"Training for {DEFAULT_TARGET}. Cheap boards want --board NAME; `alnhdl boards` lists them."
        )
    model = recipe.train(problem)
    model.save(output)
    result = model.training | {"kind": model.kind, "task": model.task, "features": count_features(layout)}
    result |= {"rows": len(problem.codes), "metric": METRICS[model.task], "model": str(output)}
    result |= {"classes": len(model.classes), "seconds": round(time.perf_counter() - started, 2)}
    common.show(result, as_json, _summary(result))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    require(name and equals, f"--set takes NAME=VALUE, not {text!r}")
    if not value.startswith(("{", "[")):
        return name.replace("-", "_"), None if value.lower() == "none" else value
    try:
        return name.replace("-", "_"), json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--set {name}: the value is not JSON ({error})") from error


def _summary(result: dict[str, Any]) -> str:
    lines = [
        "Trained {kind} ({trainer}) to {task}, on {rows:,} rows of {features:,} features in {seconds:.1f} s.",
        "Found {classes} clusters." if result["task"] == "cluster" else "",
        "On held-back training rows: {metric} {held_back:.4f}."
        if result.get("held_back") is not None
        else "",
        "Size: about {luts:,} LUTs on {target}." if "luts" in result else "",
        "Size: {memory_kib:,.1f} KiB of tables." if "memory_kib" in result else "",
        "Saved {model}.",
    ]
    return "\n".join(line.format(**result) for line in lines if line)
