"""What every core has in common."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from alnhdl.errors import InputError, require
from alnhdl.model import Model
from alnhdl.netlist.family import GENERIC, Family

MAX_WIDTH = 1 << 16  # of any value in Amaranth


class TooLarge(InputError):
    """The model has this form, but no chip has the memory for it."""


@dataclass(frozen=True)
class CoreOptions:
    arch: str | None = None  # None: the first that the model has
    family: Family = GENERIC
    pipeline: int | None = None  # register stages in a parallel core; 0 is combinational
    input_beat: int | None = None  # features per input word; None takes a whole row
    scores: bool = False  # also give the winner's score and its lead
    blank: bool = False  # an adaptive core starts untrained
    lanes: int | None = None  # memory banks read at once


class StatePort(wiring.Signature):
    """Byte access to a core's image, for loading a model and reading back what was learned.

    The initiator holds `valid` until `ready`; `read_data` counts in that cycle. It asks only while no
    sample is in the core, and goes through the image from address 0 upward. Reset leaves the image alone.
    """

    def __init__(self) -> None:
        asks = {"valid": Out(1), "write": Out(1), "address": Out(24), "write_data": Out(8)}
        super().__init__(asks | {"ready": In(1), "read_data": In(8)})


class Core(wiring.Component):
    """Answers each sample of stream `i` with one word on stream `o`, in order.

    `i.payload.data` holds what `takes` names: the whole input word (`row`), the encoder's bits (`bits`),
    or one code after another for the fields that have a width (`features`: as wide as the widest field,
    each code in its own field's low bits, the rest ignored). A learning core adds `label` and `learn`,
    which count on a sample's last word. `o.payload` has `data`, and `score` and `lead` if asked for.
    """

    _MustUse__silence = True  # Amaranth need not warn: a core is also made only to ask for its size
    arch: ClassVar[str]
    learns: ClassVar[bool] = False
    takes: Literal["row", "bits", "features"] = "row"
    latency: int  # cycles from a sample's last word to its answer, at most
    cycles_per_sample: int  # at most
    capacity: tuple[int, ...] = ()  # with a `state` port: the sizes that fix its image's layout

    def __init__(self, model: Model, options: CoreOptions, width: int, *, has_state: bool = False) -> None:
        require(
            width <= MAX_WIDTH, f"an input of {width:,} bits is too wide: use --input-beat, or a smaller one"
        )
        self.model, self.options = model, options
        sample = {"data": width} | ({"label": model.output_width, "learn": 1} if self.learns else {})
        answer = {"data": model.output_width}
        if options.scores:
            answer |= dict.fromkeys(("score", "lead"), score_width(model))
        ports = {
            "i": In(stream.Signature(data.StructLayout(sample))),
            "o": Out(stream.Signature(data.StructLayout(answer))),
        }
        super().__init__(ports | ({"state": In(StatePort())} if has_state else {}))

    @classmethod
    def accepts(cls, model: Model) -> bool:
        """Tell whether the model has this form."""
        raise NotImplementedError

    @classmethod
    def image(cls, model: Model, capacity: tuple[int, ...]) -> bytes:
        """Return what to write through `state` so that a core of `capacity` runs `model`."""
        raise InputError(f"the {cls.arch} core of this model cannot be reloaded")

    @classmethod
    def restore(cls, model: Model, capacity: tuple[int, ...], image: bytes) -> Model:
        """Return `model` with the state that a learning core holds in `image`."""
        raise InputError(f"the {cls.arch} core does not learn")


def score_width(model: Model) -> int:
    """Bits of `score` and `lead`. Both are unsigned: a score counts from the lowest possible one."""
    bounds = model.scorer.bounds
    return max(int(bounds.max() - bounds.min()).bit_length(), 1)
