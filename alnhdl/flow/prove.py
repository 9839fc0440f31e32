"""Proving with Yosys that a parallel core equals its model for every input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from amaranth import Cat, Module, Signal
from amaranth.back import rtlil

from alnhdl.flow.synthesis import RECIPES
from alnhdl.gateware.claims import Claim, Claims
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.gateware.probes import Probes
from alnhdl.model import Model
from alnhdl.netlist.family import Family
from alnhdl.tools.cache import scratch
from alnhdl.tools.running import run_yosys

_BATCH = 64  # claims to a SAT problem
_LAST_TRY_SECONDS = 600
_PROVED = "SAT proof finished - no model found: SUCCESS!"


@dataclass(frozen=True)
class Proof:
    blocks: dict[str, int]  # the number of claims about each part of the core
    failures: list[str]  # claims that some input breaks

    @property
    def proved(self) -> bool:
        return not self.failures


def prove(model: Model, family: Family, *, native: bool = False) -> Proof:
    return prove_core(ParallelCore(model, CoreOptions(family=family, pipeline=0)), native=native)


def prove_core(core: ParallelCore, *, native: bool = False) -> Proof:
    """Check the claims on a combinational core, with Yosys's own models of the family's primitives.

    Claims go in batches, and one by one where a batch fails. A claim that fails on its own block's logic
    gets a last try on all the logic before it, so that a failure is one that a real input shows.
    """
    claims, suspects = _failing(core, None, _BATCH, local=True, native=native)
    for local in (True, False):
        if suspects:
            _, suspects = _failing(core, suspects, 1, local=local, native=native)
    blocks = Counter(claim.block for claim in claims)
    return Proof(dict(blocks), [claims[index].subject for index in suspects])


def _failing(
    core: ParallelCore, chosen: Sequence[int] | None, size: int, *, local: bool, native: bool
) -> tuple[list[Claim], list[int]]:
    """Return all claims, and the indices of the `chosen` ones whose batch of `size` does not hold."""
    m = Module()
    probes = Probes(m, core)
    claims = list(Claims(m, core, probes))
    chosen = range(len(claims)) if chosen is None else chosen
    batches = {f"holds{start}": chosen[start : start + size] for start in range(0, len(chosen), size)}
    verdicts = [Signal(name=name) for name in batches]
    for verdict, batch in zip(verdicts, batches.values(), strict=True):
        checks = []
        for claim in (claims[index] for index in batch):
            counter = local and claim.block == "counters"
            joined = probes.joined(claim.about, claim.given, local=local, past_chains=not counter)
            checks.append(claim.holds | ~joined)
        m.d.comb += verdict.eq(Cat(checks).all())

    script = ["read_rtlil claims.il"]
    if recipe := RECIPES.get(core.options.family.name):
        script.append(f"read_verilog -defer -D NO_ICE40_DEFAULT_ASSIGNMENTS +/{recipe.library}")
    # The noise register is the only state. Without it, its outputs are free like any input.
    script += ["hierarchy -check -top claims", "proc", "flatten", "opt_clean", "delete t:$dff"]
    script += [f"tee -q -o {name}.log sat -prove {name} 1 claims/w:{name} %ci*" for name in batches]
    with scratch() as folder:
        design = rtlil.convert(m, "claims", ports=[*probes.finish(), *verdicts], emit_src=False)
        (folder / "claims.il").write_text(design, encoding="utf-8")
        run_yosys("\n".join(script), folder, native=native, seconds=None if local else _LAST_TRY_SECONDS)
        broken = [name for name in batches if _PROVED not in (folder / f"{name}.log").read_text("utf-8")]
    return claims, [index for name in broken for index in batches[name]]
