"""The boards: one TOML file each, in this folder or the user's own."""

import os
import shlex
import tomllib
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from alnhdl.errors import InputError, require
from alnhdl.netlist.family import Family, family_named

Pin = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9]+\Z")]
Word = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9/-]+\Z")]
_BLOCK_RAM_BITS = {"ice40": 4096, "ecp5": 18432, "gowin": 18432}
_VENDORS = {"ice40": "SiliconBluePlatform", "ecp5": "LatticePlatform", "gowin": "GowinPlatform"}


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Oscillator(_Table, frozen=True):
    pin: Pin
    mhz: Annotated[float, msgspec.Meta(ge=1, le=400)]


class Uart(_Table, frozen=True):
    """As the FPGA sees them."""

    rx: Pin
    tx: Pin


class Programmer(_Table, frozen=True):
    """Commands, to which the bitstream's path is added."""

    volatile: tuple[str, ...] = ()
    flash: tuple[str, ...] = ()
    hint: str = ""  # what to check when the board is not found


class Board(_Table, frozen=True):
    name: str
    spelling: str  # what --board takes: the name, or the user's file
    family_name: Literal["ice40", "ecp5", "gowin"] = msgspec.field(name="family")
    luts: Annotated[int, msgspec.Meta(ge=1)]
    block_rams: Annotated[int, msgspec.Meta(ge=0)]
    description: str = ""
    platform: Annotated[str, msgspec.Meta(pattern=r"\A\w+\.\w+\Z")] | None = None  # in amaranth-boards
    chip: dict[Literal["device", "package", "speed", "part", "family"], Word] = {}
    clock: Oscillator | None = None
    uart: Uart | None = None
    clock_on_pll_pad: bool = False  # on iCE40, such a pin needs another PLL primitive
    level_ns: Annotated[float, msgspec.Meta(gt=0, le=100)] | None = None  # a LUT and its wires, if unusual
    programmer: Programmer = Programmer()

    @property
    def family(self) -> Family:
        return family_named(self.family_name)

    @property
    def memory_bits(self) -> int:
        return self.block_rams * _BLOCK_RAM_BITS[self.family_name]

    @property
    def oscillator_mhz(self) -> float:
        return self.new_platform().default_clk_frequency / 1e6

    def shortage(self, luts: int, flip_flops: int, block_rams: int) -> str:
        """Say what a design of this size lacks here, if anything."""
        needs = {"LUTs": luts, "flip-flops": flip_flops, "block RAMs": block_rams}
        limits = zip(needs.items(), (self.luts, self.luts, self.block_rams), strict=True)
        short = [f"{count:,} {what} of the chip's {most:,}" for (what, count), most in limits if count > most]
        return f"takes {' and '.join(short)}" if short else ""

    def new_platform(self) -> Any:
        """Return an Amaranth platform with a default clock and a `uart`. Each serves for one build."""
        from amaranth import vendor
        from amaranth.build import Attrs, Clock, Pins, Resource
        from amaranth_boards.resources import UARTResource

        base, settings = getattr(vendor, _VENDORS[self.family_name]), dict[Any, Any](self.chip)
        ours = []
        attributes = (
            Attrs(IO_STANDARD="SB_LVCMOS") if self.family_name == "ice40" else Attrs(IO_TYPE="LVCMOS33")
        )
        if self.clock:
            settings["default_clk"] = "clk"
            ours.append(
                Resource("clk", 0, Pins(self.clock.pin, dir="i"), Clock(self.clock.mhz * 1e6), attributes)
            )
        if self.uart:
            ours.append(UARTResource(0, rx=self.uart.rx, tx=self.uart.tx, attrs=attributes))
        try:
            known = _known_platform(self.platform) if self.platform else None
            require(
                not known or issubclass(known, base),
                f"{self.platform} is not of the family {self.family_name}",
            )
            replaced = {resource.name for resource in ours}
            theirs = [each for each in known.resources if each.name not in replaced] if known else []
            settings |= {"resources": ours + theirs} | ({} if known else {"connectors": []})
            platform = type("BoardPlatform", (known or base,), settings)()
            devices = getattr(platform, "_nextpnr_device_options", None)
            require(
                not devices or platform.device in devices, f"nextpnr knows only {', '.join(devices or ())}"
            )
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"board {self.name}: its `platform` or `chip` is wrong: {error}") from error
        require((platform.default_clk, 0) in platform.resources, f"board {self.name} needs a `clock`")
        require(("uart", 0) in platform.resources, f"board {self.name} needs a `uart`")
        return platform


def all_boards() -> list[Board]:
    return [_read(path, path.stem) for path in sorted(Path(__file__).parent.glob("*.toml"))]


def board_named(name: str | os.PathLike[str]) -> Board:
    """Return a board of `all_boards`, or the one that a file describes."""
    boards = {board.name: board for board in all_boards()}
    if str(name).lower() in boards:
        return boards[str(name).lower()]
    choices = ", ".join(boards)
    require(
        Path(name).is_file(), f"there is no board {str(name)!r}; choose from {choices}, or give a board file"
    )
    board = _read(Path(name), shlex.quote(str(name)))
    board.new_platform()  # a faulty file is refused before any work is done for it
    return board


def _read(path: Path, spelling: str) -> Board:
    try:
        settings = tomllib.loads(path.read_text("utf-8"))
        return msgspec.convert(settings | {"name": path.stem, "spelling": spelling}, Board)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a board file: {error}") from error


def _known_platform(name: str) -> Any:
    module, _, kind = name.partition(".")
    return getattr(import_module(f"amaranth_boards.{module}"), kind)
