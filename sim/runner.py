"""Checking a core against the Python model, answer by answer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from alnhdl.errors import CheckFailed, require
from alnhdl.flow.synthesis import recipe_for
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.gateware.front_ends import innermost
from alnhdl.model import Model
from alnhdl.netlist.family import GENERIC
from alnhdl.sim import checks
from alnhdl.sim.bench import ALWAYS, Burst, Mode, Outcome
from alnhdl.sim.playing import play, settle_simulator
from alnhdl.sim.stimulus import payloads, random_rows

# Cycles in 16 on which the input idles and the output stalls. The first pattern measures the rate.
TRAFFIC = ((0, 0), (8, 0), (0, 8), (5, 11))
_LONE_ROWS = 3  # sent one at a time, to measure the latency
_MOST_RANDOM_ROWS = 200
_SPARE_PATIENCE = 20_000  # cycles; a core may clear its memories before it takes a word


@dataclass(frozen=True)
class Simulation:
    arch: str
    simulator: str
    samples: int
    random_samples: int  # more rows, sent after a reset in mid-stream
    answers: list[int | None]  # `out_data` for each of `samples` that was answered; None if it held x or z
    wrong: list[checks.Mismatch]
    faults: list[str]  # breaches of the handshake
    latency_cycles: int
    cycles_per_sample: float
    state_mismatches: int | None = None
    learned: Model | None = None  # read back from a learning core

    @property
    def mismatches(self) -> int:
        return len(self.wrong) + len(self.faults)

    def check(self) -> None:
        """Raise `CheckFailed`, with the first few rows that differ, unless all agreed."""
        problems = [*self.faults, *map(str, self.wrong[:10])]
        if self.state_mismatches:
            problems.append(f"{self.state_mismatches:,} entries of the learned state differ")
        if problems:
            raise CheckFailed("\n  ".join([f"{self.mismatches:,} mismatches", *problems]))


def simulate(model: Model, codes: np.ndarray, options: CoreOptions, **settings: Any) -> Simulation:
    """Build the model's core and check it. `settings` are those of `simulate_core`."""
    stage, simulator = settings.get("stage", "rtl"), settings.pop("simulator", None)
    core, simulator = core_to_simulate(model, options, stage, simulator)
    return simulate_core(core, codes, simulator=simulator, **settings)


def core_to_simulate(
    model: Model, options: CoreOptions, stage: str, simulator: str | None
) -> tuple[Core, str | None]:
    """Return the model's core, and the simulator. Amaranth's own cannot run vendor primitives."""
    simulator = settle_simulator(simulator, stage)
    family = GENERIC if simulator == "amaranth" else options.family
    return build_core(model, replace(options, family=family)), simulator


def simulate_core(
    core: Core,
    codes: np.ndarray,
    *,
    labels: Sequence[int] | None = None,
    learn: Any = None,
    reference: Model | None = None,
    load: Model | None = None,
    stage: str = "rtl",
    simulator: str | None = None,
    vcd: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> Simulation:
    """Stream `codes` through the core under each traffic pattern, reset it in mid-stream, and go on.

    The answers are held against `reference`, by default the core's own model. `load` is first written
    through the state port, and then is the reference. A learning core learns `labels` (`in_label` words;
    by default the model's own answers) where `learn` is set (by default nine rows in ten).
    """
    require(len(codes), "there are no rows to simulate")
    require(stage in ("rtl", "netlist"), f"there is no stage {stage!r}; choose rtl or netlist")
    if stage == "netlist":
        recipe_for(core.options.family)
    simulator = settle_simulator(simulator, stage)
    rng, model = np.random.default_rng(seed), reference or load or core.model
    extra = random_rows(model, int(np.clip(len(codes) // 4, 4, _MOST_RANDOM_ROWS)), rng, codes)
    learn = rng.random(len(codes)) < 0.9 if learn is None else np.full(len(codes), learn, bool)
    if core.learns:
        from alnhdl.learn import online

        labels = model.output_words(codes) if labels is None else [int(label) for label in labels]
        require(len(labels) == len(codes), "each row needs one label")
        start = online.blank(model) if core.options.blank and not load else model
        expected, model = online.learn_stream(start, codes, labels, learn, core.capacity)
    else:
        expected = checks.expected_words(core, model, codes)

    words = payloads(core, codes, labels or (), learn)
    extra_words = payloads(core, extra, [0] * len(extra), np.zeros(len(extra), bool))
    script = _script(core, words, extra_words, load, model)
    cycles = (len(codes) + len(extra)) * max(core.cycles_per_sample, words.shape[1])
    bursts = [burst for part in script.values() for burst in part]
    simulator, outcomes = play(core, bursts, cycles, stage, simulator, Path(vcd) if vcd else None)
    played = iter(outcomes)
    seen = {name: [next(played, Outcome()) for _ in part] for name, part in script.items()}

    answers = _answers(seen["lone"] + seen["rows"])
    wrong = list(checks.mismatches(core, "row", answers, expected))
    if len(answers) >= len(codes):  # else the core hung, and the bench went no further
        after = checks.expected_words(core, model, extra)
        wrong += checks.mismatches(core, "after a reset, random row", _answers(seen["random"]), after)
    learned = _restore(core, model, script["read"], seen["read"]) if core.learns else None
    steady = [*seen["rows"], Outcome()][0]
    return Simulation(
        arch=core.arch,
        simulator=simulator,
        samples=len(codes),
        random_samples=len(extra),
        answers=[None if bits.strip("01") else int(bits[-model.output_width :], 2) for bits in answers],
        wrong=wrong,
        faults=_faults(seen),
        latency_cycles=max(outcome.latency for outcome in seen["lone"]),
        cycles_per_sample=steady.span / (len(steady.answers) - 1)
        if steady.answers[1:]
        else core.cycles_per_sample,
        state_mismatches=(checks.state_differences(learned, model) if learned else 1)
        if core.learns
        else None,
        learned=learned,
    )


def _script(
    core: Core, words: np.ndarray, extra: np.ndarray, load: Model | None, final: Model
) -> dict[str, list[Burst]]:
    """Return the bursts of each part of the run, in order."""
    settle = core.latency + 4
    patience = 16 * (settle + core.cycles_per_sample) + _SPARE_PATIENCE

    def send(rows: np.ndarray, idle: int = 0, stall: int = 0) -> Burst:
        return Burst(rows.tobytes(), len(rows), patience, idle, stall)

    def access(model: Model, mode: Mode) -> Burst:
        image = np.frombuffer(innermost(core).image(model, core.capacity), np.uint8)
        requests = np.pad(image[:, None], ((0, 0), (0, words.shape[2] - 1)))
        return Burst(requests.tobytes(), len(image), patience, idle=2, mode=mode)

    reset, silence = Burst(b"", 0, 0, stall=ALWAYS, reset=True), Burst(b"", 0, settle)
    lone = min(_LONE_ROWS, -(-len(words) // 4))
    shares = np.array_split(words[lone:], min(len(TRAFFIC), max((len(words) - lone) // 2, 1)))
    cut_short = extra[:3].reshape(-1, words.shape[2])[: 2 * words.shape[1] + (words.shape[1] + 1) // 2]
    return {
        "start": [reset, *([access(load, Mode.WRITE_STATE)] if load else [])],
        "lone": [send(words[row : row + 1]) for row in range(lone)],
        "rows": [
            send(share, *traffic) for share, traffic in zip(shares, TRAFFIC, strict=False) if len(share)
        ],
        "silence": [silence],
        "read": [access(final, Mode.READ_STATE)] if core.learns else [],
        "interrupted": [Burst(cut_short.tobytes(), 0, settle // 2, stall=ALWAYS), reset],
        "random": [send(extra, 3, 3), silence],
    }


def _answers(outcomes: list[Outcome]) -> list[str]:
    return [answer for outcome in outcomes for answer in outcome.answers]


def _faults(seen: dict[str, list[Outcome]]) -> list[str]:
    faults = ["the core gave an answer that no row asked for"] if _answers(seen["silence"]) else []
    if any(outcome.unsteady for part in seen.values() for outcome in part):
        faults.append("an answer changed or was withdrawn while the output was stalled")
    return faults


def _restore(core: Core, model: Model, asked: list[Burst], outcomes: list[Outcome]) -> Model | None:
    """Return the model that the core's state stands for, or None if no whole state came."""
    image = [bits[-8:] for bits in _answers(outcomes)]
    if len(image) != asked[0].answers or any(bits.strip("01") for bits in image):
        return None
    return innermost(core).restore(model, core.capacity, bytes(int(bits, 2) for bits in image))
