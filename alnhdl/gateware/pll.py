"""The `sync` domain of a board: its oscillator as it is, divided, or through the chip's PLL."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from amaranth import ClockDomain, ClockSignal, Const, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.lib import cdc, io

from alnhdl.errors import require

SLOWEST_MHZ = 3  # below this, no whole divisor is near enough to the baud rate
_RESET_MICROSECONDS = 15  # iCE40 block RAM reads as zero for about 3 µs after configuration


@dataclass(frozen=True)
class Clocking:
    family: str
    oscillator_mhz: float
    mhz: float
    divider: int = 1
    pll: dict[str, int] = field(default_factory=dict)  # the primitive's parameters, if it is used


def clockings(family: str, oscillator_mhz: float) -> list[Clocking]:
    """Return every clock that can be made. Of two equal ones, the simpler comes first."""
    dividers = range(1, max(int(oscillator_mhz / SLOWEST_MHZ), 1) + 1)
    plain = [Clocking(family, oscillator_mhz, oscillator_mhz / by, by) for by in dividers]
    multiplied = [
        Clocking(family, oscillator_mhz, mhz, 1, pll) for mhz, pll in _SETTINGS[family](oscillator_mhz)
    ]
    return plain[:1] + [each for each in multiplied if each.mhz >= SLOWEST_MHZ] + plain[1:]


def nearest_clocking(family: str, oscillator_mhz: float, mhz: float) -> Clocking:
    best = min(clockings(family, oscillator_mhz), key=lambda each: round(abs(each.mhz - mhz), 6))
    message = f"--clock {mhz:g} cannot be made from {oscillator_mhz:g} MHz; the nearest is {best.mhz:g}"
    require(abs(best.mhz - mhz) <= 0.05 * best.mhz, message)
    return best


def _ice40_settings(source: float) -> Iterator[tuple[float, dict[str, int]]]:
    for before, feedback, after in product(range(16), range(128), range(1, 7)):
        compared = source / (before + 1)
        vco = compared * (feedback + 1)
        if 10 <= compared <= 133 and 533 <= vco <= 1066 and 16 <= vco / 2**after <= 275:
            band = 1 + sum(compared >= edge for edge in (17, 26, 44, 66, 101))
            yield vco / 2**after, {"DIVR": before, "DIVF": feedback, "DIVQ": after, "FILTER_RANGE": band}


def _ecp5_settings(source: float) -> Iterator[tuple[float, dict[str, int]]]:
    for before, feedback in product(range(1, int(source / 3.125) + 1), range(1, 81)):
        mhz = source / before * feedback
        after = min(round(600 / mhz), 128)
        if mhz <= 400 and 400 <= mhz * after <= 800:
            yield (
                mhz,
                {"CLKI_DIV": before, "CLKFB_DIV": feedback, "CLKOP_DIV": after, "CLKOP_CPHASE": after - 1},
            )


def _gowin_settings(source: float) -> Iterator[tuple[float, dict[str, int]]]:
    """The VCO's range is what the GW1N and GW2A families have in common."""
    befores, afters = range(min(int(source / 3), 64)), (2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128)
    for before, feedback, after in product(befores, range(64), afters):
        mhz = source * (feedback + 1) / (before + 1)
        if mhz <= 400 and 500 < mhz * after < 1200:
            yield mhz, {"IDIV_SEL": before, "FBDIV_SEL": feedback, "ODIV_SEL": after}


_SETTINGS = {"ice40": _ice40_settings, "ecp5": _ecp5_settings, "gowin": _gowin_settings}


class ClockSource(Elaboratable):
    """Drives the domain `sync`, and holds it in reset until the clock and the block RAM can be trusted."""

    def __init__(self, clocking: Clocking, *, on_pll_pad: bool = False) -> None:
        self._clocking, self._on_pll_pad = clocking, on_pll_pad

    def elaborate(self, platform: Any) -> Module:
        m, clocking = Module(), self._clocking
        pad, clock, locked = platform.request(platform.default_clk, dir="-"), Signal(), Signal(init=1)
        if clocking.pll and self._on_pll_pad:
            m.submodules.pll = self._pll(pad.io, clock, locked, platform)
        else:
            m.submodules.oscillator = oscillator = io.Buffer("i", pad)
            if clocking.pll:
                m.submodules.pll = self._pll(oscillator.i, clock, locked, platform)
            elif clocking.divider > 1:
                m.domains.source = ClockDomain(reset_less=True, local=True)
                phase = Signal(range(clocking.divider))
                m.d.comb += ClockSignal("source").eq(oscillator.i)
                m.d.source += [phase.eq(phase + 1), clock.eq(phase < clocking.divider // 2)]
                with m.If(phase == clocking.divider - 1):
                    m.d.source += phase.eq(0)
            else:
                m.d.comb += clock.eq(oscillator.i)

        m.domains.start = ClockDomain(reset_less=True, local=True)
        steady, timer = Signal(), Signal(int(clocking.mhz * _RESET_MICROSECONDS).bit_length() + 1)
        if clocking.pll:
            m.submodules.lock = cdc.FFSynchronizer(locked, steady, o_domain="start")
        with m.If((steady if clocking.pll else Const(1)) & ~timer[-1]):
            m.d.start += timer.eq(timer + 1)
        reset = Signal(init=1)
        m.d.start += reset.eq(~timer[-1])
        m.d.comb += [ClockSignal("start").eq(clock), ClockSignal().eq(clock), ResetSignal().eq(reset)]
        return m

    def _pll(self, source: Any, clock: Signal, locked: Signal, platform: Any) -> Instance:
        clocking = self._clocking
        parts: dict[str, Any] = {f"p_{name}": value for name, value in clocking.pll.items()} | {
            "o_LOCK": locked
        }
        if clocking.family == "ice40":
            parts |= {"p_FEEDBACK_PATH": "SIMPLE", "i_RESETB": 1, "i_BYPASS": 0, "o_PLLOUTGLOBAL": clock}
            if self._on_pll_pad:
                return Instance("SB_PLL40_PAD", i_PACKAGEPIN=source, **parts)
            return Instance("SB_PLL40_CORE", i_REFERENCECLK=source, **parts)
        if clocking.family == "ecp5":
            filters = {
                "ICP_CURRENT": "12",
                "LPF_RESISTOR": "8",
                "MFG_ENABLE_FILTEROPAMP": "1",
                "MFG_GMCREF_SEL": "2",
            }
            parts |= {f"a_{name}": value for name, value in filters.items()}
            parts |= {"p_FEEDBK_PATH": "CLKOP", "p_CLKOP_ENABLE": "ENABLED", "i_RST": 0, "i_STDBY": 0}
            return Instance("EHXPLLL", i_CLKI=source, i_CLKFB=clock, o_CLKOP=clock, **parts)
        parts |= {"p_FCLKIN": f"{clocking.oscillator_mhz:g}", "p_DEVICE": platform.family}
        parts |= {f"i_{name}": Const(0, 1) for name in ("RESET", "RESET_P", "CLKFB")}
        parts |= {f"i_{name}": Const(0, 6) for name in ("FBDSEL", "IDSEL", "ODSEL")}
        parts |= {f"i_{name}": Const(0, 4) for name in ("PSDA", "DUTYDA", "FDLY")}
        return Instance("rPLL", i_CLKIN=source, o_CLKOUT=clock, **parts)
