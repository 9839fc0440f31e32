"""A board on a serial port, real or virtual."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from alnhdl.errors import CheckFailed, InputError, require
from alnhdl.gateware import protocol
from alnhdl.gateware.protocol import BAUD, BLANK, HASH_BYTES, NO_MODEL, Identity, Op, byte_count, model_hash
from alnhdl.gateware.words import features_of, lane_width
from alnhdl.host.labels import label_words, word_answers
from alnhdl.host.transport import LinkError, Request, Transport, open_port
from alnhdl.model import HashedRams, Model, replace
from alnhdl.progress import progress_bar

TIMEOUT = 20.0


class ReplayReport(NamedTuple):
    patterns: int  # rows times epochs
    cycles: int  # of the board's clock
    errors: int  # answers, each given before learning, that differed from the label


class SerialBoard:
    """Asks a board for answers, loads models into it, and teaches it.

    `port` is a device's name, or an open pyserial port. The board must hold `model`; without one, `load`
    comes first. With `resume`, it may also have started from `model` and been cleared or taught since,
    and `self.model` becomes what it holds now.

    Each call resets the core first, so it answers as the same call on the Python model would.
    """

    def __init__(
        self,
        port: Any,
        model: Model | None = None,
        *,
        resume: bool = False,
        baud: int = BAUD,
        timeout: float = TIMEOUT,
    ) -> None:
        opens = isinstance(port, str | os.PathLike)
        self._port = open_port(os.fspath(port), baud, timeout) if opens else port
        self._line = Transport(self._port, str(getattr(self._port, "name", "the port")), timeout)
        self._model = model
        try:
            self._hashes, self.identity = self._greet()
            if model:
                self._recognise(model, resume)
        except BaseException:
            if opens:
                self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._port.close()

    @property
    def model(self) -> Model:
        """What the board holds, but for what it has learned since the last `read_model`."""
        require(self._model, "give the board's model when you open it, or `load` one")
        assert self._model
        return self._model

    @property
    def resent(self) -> int:
        """How many requests have had to be sent again."""
        return self._line.resent

    def predict(self, rows: Any) -> np.ndarray:
        """As `Model.predict`."""
        return word_answers(self.model, self.output_words(self.model.layout.codes(rows)))

    def output_words(self, codes: np.ndarray) -> list[int]:
        """As `Model.output_words`."""
        self._begin()
        return self._ask(codes, [0] * len(codes), [0] * len(codes))

    def learn(self, rows: Any, targets: Any) -> np.ndarray:
        """Teach an adaptive core, and return what it answered for each row before it learned that row."""
        model = self.model
        return word_answers(model, self.learn_words(model.layout.codes(rows), label_words(model, targets)))

    def learn_words(self, codes: np.ndarray, labels: Sequence[int], learn: Any = True) -> list[int]:
        """As `learn`, with codes and `in_label` words. Only the rows where `learn` is set are learned."""
        flags = (np.broadcast_to(np.asarray(learn, bool), len(codes)) * protocol.LEARN).tolist()
        self._begin_lesson(codes, labels)
        answers = self._ask(codes, labels, flags)
        self._read(1)  # any access to its state makes the core finish the updates that it has delayed
        return answers

    def replay(self, rows: Any, targets: Any, epochs: int = 1) -> ReplayReport:
        """Store rows on the board, and have it learn them `epochs` times over at the speed of its core."""
        return self.replay_words(self.model.layout.codes(rows), label_words(self.model, targets), epochs)

    def replay_words(self, codes: np.ndarray, labels: Sequence[int], epochs: int = 1) -> ReplayReport:
        self._require_learning()
        room = self.identity.replay_rows
        advice = f"send fewer, or build it with --replay-rows {len(codes)}"
        require(len(codes), "there are no rows to replay")
        require(len(codes) <= room, f"the board stores {room:,} rows, not {len(codes):,}; {advice}")
        require(1 <= epochs < 1 << 16, "a replay has 1 to 65,535 epochs")
        self._begin_lesson(codes, labels)
        self._ask(codes, labels, [protocol.STORE] * len(codes))
        report = self._do([Request(Op.REPLAY, protocol.REPLAY_REQUEST.pack(True, epochs))])
        self._read(1)
        return ReplayReport(len(codes) * epochs, *protocol.REPLAY_REPORT.unpack(report))

    def read_model(self) -> Model:
        """Return what an adaptive core has learned, as an ordinary model. The board then reports its hash."""
        self._require_learning()
        self._begin()
        kind, capacity = self._core_class(), self.identity.capacity
        image = self._read(len(kind.image(self.model, capacity)))
        notes = {name: value for name, value in self.model.training.items() if name != "held_back"}
        self._model = replace(kind.restore(self.model, capacity, image), training=notes)
        self._name(self._hashes[0], model_hash(self.model))
        return self.model

    def load(self, model: Model, *, blank: bool = False) -> None:
        """Replace the board's model, without synthesis. With `blank`, an adaptive core starts untrained."""
        identity, advice = self.identity, "build a bitstream for this model"
        require(identity.reloadable, f"the board's {identity.arch} core is fixed in logic; {advice}")
        fits = protocol.inputs_hash(model.layout) == identity.inputs
        require(fits, f"the board was built for input columns of another number or format; {advice}")
        kind = self._core_class()
        require(kind.accepts(model), f"the board's {identity.arch} core runs another kind of model; {advice}")
        require(model.output_width <= identity.output_width, f"the board's answers are too narrow; {advice}")
        if blank:
            self._require_learning()
        loaded = _blank(model) if blank else model
        image = kind.image(loaded, identity.capacity)
        self._greet()
        self._model = None
        self._name(NO_MODEL, NO_MODEL)  # so that a load that is cut short passes for no model
        self._do([Request(Op.REWIND, count=1)])
        self._do([Request(Op.WRITE, part) for part in _chunks(image)], "loading")
        self._name(model_hash(model), BLANK if blank else model_hash(model))
        self._model = loaded

    def clear(self) -> None:
        """Make an adaptive core forget all that it has learned."""
        self.load(self.model, blank=True)

    def set_threshold(self, threshold: int) -> None:
        """Change a learning WiSARD's bleaching threshold, and keep its counts."""
        with_threshold(self.model, threshold)
        self.load(with_threshold(self.read_model() if self._hashes[1] == NO_MODEL else self.model, threshold))

    def _greet(self) -> tuple[tuple[bytes, bytes], Identity]:
        greeting, split = self._line.connect(), 2 * HASH_BYTES
        try:
            require(greeting[split : split + 1] == bytes([protocol.VERSION]), "another version")
            identity = msgspec.msgpack.decode(greeting[split + 1 :], type=Identity)
        except (InputError, msgspec.DecodeError) as error:
            advice = "flash it again with this alnhdl"
            raise LinkError(f"the board on {self._line.name} speaks another protocol; {advice}") from error
        return (greeting[:HASH_BYTES], greeting[HASH_BYTES:split]), identity

    def _recognise(self, model: Model, resume: bool) -> None:
        (origin, current), ours = self._hashes, model_hash(model)
        if current == ours:
            return
        if origin == ours and resume:
            self._model = _blank(model) if current == BLANK else self.read_model()
            return
        fix = "`alnhdl load`" if self.identity.reloadable else "`alnhdl flash`"
        if origin == ours:
            held = "this model, but blank" if current == BLANK else "this model, changed by learning"
        elif origin == NO_MODEL:
            held = "no whole model"
        else:
            held = f"model {(origin if current in (BLANK, NO_MODEL) else current).hex()}, not {ours.hex()}"
        raise CheckFailed(f"the board on {self._line.name} holds {held}; put the model on it with {fix}")

    def _begin(self) -> None:
        if self._greet() != (self._hashes, self.identity):
            raise CheckFailed(f"the board on {self._line.name} holds another model than when it was opened")

    def _begin_lesson(self, codes: np.ndarray, labels: Sequence[int]) -> None:
        self._require_learning()
        self._check(codes)
        require(len(labels) == len(codes), "each row needs one label")
        require(all(0 <= label < 1 << self.model.output_width for label in labels), "a label is out of range")
        self._begin()
        origin = self._hashes[0]
        self._name(origin, NO_MODEL)

    def _require_learning(self) -> None:
        arch = self.identity.arch
        require(arch == "adaptive", f"the board's {arch} core does not learn; build it with --arch adaptive")

    def _check(self, codes: np.ndarray) -> None:
        fields = len(self.model.layout.fields)
        require(codes.ndim == 2 and codes.shape[1] == fields, f"each row needs {fields} codes")

    def _ask(self, codes: np.ndarray, labels: Sequence[int], flags: Sequence[int]) -> list[int]:
        self._check(codes)
        answers, mask = [], (1 << self.identity.output_width) - 1
        with progress_bar("asking the board", len(codes), "row") as bar:
            for request, reply in self._line.exchange(self._row_requests(codes, labels, flags)):
                if request.op == Op.ASK:
                    answers.append(int.from_bytes(reply, "little") & mask)
                    bar.update()
        return answers

    def _row_requests(
        self, codes: np.ndarray, labels: Sequence[int], flags: Sequence[int]
    ) -> Iterator[Request]:
        layout = self.model.layout
        features, size = np.array(features_of(layout)), byte_count(lane_width(layout))
        for row, label, flag in zip(codes, labels, flags, strict=True):
            data = row[features].astype("<i8").view(np.uint8).reshape(-1, 8)[:, :size].tobytes()
            if self.identity.arch == "adaptive":
                data = (
                    bytes([flag])
                    + int(label).to_bytes(byte_count(self.identity.output_width), "little")
                    + data
                )
            *parts, last = _chunks(data)
            yield from (Request(Op.FEED, part) for part in parts)
            yield Request(Op.ASK, last)

    def _read(self, size: int) -> bytes:
        counts = (min(protocol.MOST_READ, size - at) for at in range(0, size, protocol.MOST_READ))
        return self._do(
            [Request(Op.REWIND, count=1), *(Request(Op.READ, count=n) for n in counts)], "reading"
        )

    def _name(self, origin: bytes, current: bytes) -> None:
        self._do([Request(Op.NAME, origin + current)])
        self._hashes = origin, current

    def _do(self, requests: list[Request], doing: str = "waiting") -> bytes:
        replies = []
        with progress_bar(doing, len(requests), "frame") as bar:
            for _, reply in self._line.exchange(requests):
                replies.append(reply)
                bar.update()
        return b"".join(replies)

    def _core_class(self) -> Any:
        from alnhdl.gateware.cores import core_classes

        for kind in core_classes():
            if kind.__name__ == self.identity.core:
                return kind
        raise LinkError(f"the board has a core that this alnhdl does not know ({self.identity.core!r})")


def with_threshold(model: Model, threshold: int) -> Model:
    rams = model.scorer
    require(
        isinstance(rams, HashedRams) and rams.threshold, "only a one-pass WiSARD has a bleaching threshold"
    )
    assert isinstance(rams, HashedRams)
    require(1 <= threshold <= rams.ceiling, f"this model's bleaching threshold is from 1 to {rams.ceiling}")
    return replace(model, scorer=replace(rams, threshold=threshold))


def _blank(model: Model) -> Model:
    from alnhdl.learn.online import blank

    return blank(model)


def _chunks(data: bytes) -> Iterable[bytes]:
    return (data[at : at + protocol.MOST_PAYLOAD] for at in range(0, len(data), protocol.MOST_PAYLOAD))
