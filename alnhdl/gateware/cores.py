"""Which cores there are, and assembling one for a model."""

from collections.abc import Iterator
from dataclasses import replace
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from alnhdl.errors import InputError, require
from alnhdl.gateware import ARCHS
from alnhdl.gateware.bit_collector import BitCollector
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.front_ends import Gatherer, SlidingWindow, Splitter, require_series
from alnhdl.gateware.words import WIDEST_WORD, default_beat, features_of, is_too_wide, word_width
from alnhdl.model import Model
from alnhdl.progress import log

# Module and class, in order of preference. Each is made as `Class(model, options)`.
CORES = (
    "parallel.ParallelCore",
    "banked.BankedCore",
    "ram_core.RamCore",
    "nearest_core.NearestCore",
    "lazy.LazyCore",
    "lazy.LazyNearestCore",
    "ram_core.LearningRamCore",
    "nearest_core.LearningNearestCore",
    "adaptive_trees.AdaptiveTreesCore",
)


def core_classes() -> Iterator[type[Core]]:
    """Import each core only when those before it will not do."""
    return (resolve_name(f"alnhdl.gateware.{name}") for name in CORES)


def archs_of(model: Model) -> list[str]:
    """Return the architectures that the model has a core for, the default first."""
    return list(dict.fromkeys(kind.arch for kind in core_classes() if kind.accepts(model)))


def core_class(model: Model, arch: str | None) -> type[Core]:
    require(arch is None or arch in ARCHS, f"there is no --arch {arch}; choose from {', '.join(ARCHS)}")
    for kind in core_classes():
        if arch in (None, kind.arch) and kind.accepts(model):
            return kind
    if others := archs_of(model):
        advice = f"use --arch {' or '.join(others)}"
        if arch == "adaptive":
            advice += ", or train one that can learn: --trainer one-pass or adaptive, or --model vgram"
        raise InputError(f"this model has no {arch} core; {advice}")
    raise InputError("this model has no gateware form")


def build_core(model: Model, options: CoreOptions, *, window: bool = False) -> Core:
    """Return the model's core, taking a whole row or `options.input_beat` features a word.

    A row too wide for one wire is taken in several words; the result's `options` say so.
    With `window`, each word is one step of a time series.
    """
    layout, beat = model.layout, options.input_beat
    features, too_wide = len(features_of(layout)), is_too_wide(layout)
    if window:
        require(not too_wide, f"a --window holds at most {WIDEST_WORD:,} bits")
        options = replace(options, input_beat=1 if beat is None else beat)
    elif beat is None and too_wide:
        options = replace(options, input_beat=default_beat(layout))
        log.info(f"A row is too wide for one port, so the core takes {options.input_beat} features a word.")
    if (beat := options.input_beat) is None:
        return with_front_end(bare_core(model, options, "row"), None)
    most = min(features, WIDEST_WORD // word_width(layout, 1))
    require(1 <= beat <= most, f"--input-beat must be from 1 to {most:,} for this model")
    if window:
        require_series(layout, beat)
        return SlidingWindow(with_front_end(bare_core(model, options, "row"), None), beat)
    return with_front_end(bare_core(model, options, "bits"), beat)


def bare_core(model: Model, options: CoreOptions, takes: str) -> Core:
    """Return a core without a front end. One that has a choice of inputs takes `takes`."""
    kind: Any = core_class(model, options.arch)
    require(kind.learns or not options.blank, "--blank needs --arch adaptive")
    choice = {"takes": takes} if "takes" in signature(kind).parameters else {}
    return kind(model, replace(options, arch=kind.arch), **choice)


def with_front_end(core: Core, beat: int | None, comparators: int | None = None) -> Core:
    """Make `core` take `beat` features a word, or a whole row if that is None."""
    if core.takes == "bits":
        return BitCollector(core, beat, comparators)
    if core.takes == "features":
        return core if beat == 1 else Splitter(core, beat)
    return core if beat is None else Gatherer(core, beat)
