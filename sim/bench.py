"""The bench proper: which words go in when. It is the same on every simulator."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import IntEnum

ALWAYS = 16  # `idle` and `stall` count cycles in 16

Reader = Callable[[str], str]  # a harness output's name → its bits, highest first, which may hold x or z
Steps = Generator[dict[str, int], None, None]  # inputs to set; the driver resumes at the harness's next call


class Mode(IntEnum):
    SAMPLES = 0
    READ_STATE = 1
    WRITE_STATE = 2


@dataclass(frozen=True)
class Sizes:
    """The harness's batches: bits in a word (whole bytes) and words, bits in an answer and answers."""

    word_bits: int
    words: int
    answer_bits: int
    answers: int


@dataclass(frozen=True)
class Burst:
    """Words sent under one traffic pattern. With no `answers` to await, it lasts until nothing moves."""

    words: bytes
    answers: int
    patience: int  # cycles without movement after which the burst ends
    idle: int = 0
    stall: int = 0
    mode: Mode = Mode.SAMPLES
    reset: bool = False


@dataclass
class Outcome:
    answers: list[str] = field(default_factory=list)  # as `Reader` gives them
    latency: int = 0  # cycles from the last word to the last answer
    span: int = 0  # cycles from the first answer to the last
    unsteady: bool = False


@dataclass
class Bench:
    sizes: Sizes
    bursts: list[Burst]
    outcomes: list[Outcome] = field(default_factory=list)

    def steps(self, read: Reader, progress: Callable[[int], object]) -> Steps:
        """Play the bursts into `outcomes`. It gives up after one whose answers do not all come."""
        for burst in self.bursts:
            outcome = Outcome()
            self.outcomes.append(outcome)
            pattern = {"idle": burst.idle, "stall": burst.stall, "mode": burst.mode, "reset": burst.reset}
            yield {"restart": 1, "count": 0, "wanted": 1, "patience": 0, **pattern, "stall": ALWAYS}
            yield from self._play(burst, outcome, read, progress)
            accepted, first, last = (int(read(name), 2) for name in ("accepted_at", "first_at", "last_at"))
            outcome.latency, outcome.span = last - accepted, last - first
            outcome.unsteady = read("unsteady") == "1"
            if len(outcome.answers) < burst.answers:
                return

    def _play(self, burst: Burst, outcome: Outcome, read: Reader, progress: Callable[[int], object]) -> Steps:
        size, width = self.sizes.word_bits // 8, self.sizes.answer_bits
        inputs, sent = {"restart": 0, "stall": burst.stall, "patience": burst.patience}, 0
        while len(outcome.answers) < max(burst.answers, 1):
            batch = burst.words[sent * size : (sent + self.sizes.words) * size]
            wanted = min(max(burst.answers - len(outcome.answers), 1), self.sizes.answers)
            yield inputs | {
                "words": int.from_bytes(batch, "little"),
                "count": len(batch) // size,
                "wanted": wanted,
            }
            inputs = {}
            sent += int(read("taken"), 2)
            if got := int(read("got"), 2):
                bits = read("answers")[-got * width :]
                outcome.answers += [bits[at : at + width] for at in range(0, len(bits), width)]
                progress(got)
            if read("stuck") == "1":
                return
