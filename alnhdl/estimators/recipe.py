"""Everything that a user says about training, and the steps from there to a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Annotated, Any, Self, get_type_hints

from msgspec import Meta

from alnhdl.errors import CheckFailed, require
from alnhdl.gateware.words import is_too_wide
from alnhdl.learn.problem import Budget, Effort, Job, Problem
from alnhdl.learn.trainers import Trainer, converted, find_trainer
from alnhdl.model import Model, replace
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import GENERIC, Family, family_named
from alnhdl.progress import log

DEFAULT_TARGET = "xc7"

# Of a board's block RAM, tried in turn. The wiring, the thresholds and the link need the rest.
_TABLE_SHARES = (0.6, 0.3, 0.1)


@dataclass(frozen=True)
class Recipe:
    """The estimators' parameters, and the options of `alnhdl train`, by the same names."""

    model: str = "wisard"
    trainer: str | None = None
    luts: Annotated[int, Meta(ge=1)] | None = None
    target: str | None = None
    board: str | None = None
    effort: Effort = "normal"
    random_state: Annotated[int, Meta(ge=0, lt=1 << 32)] = 0
    input_formats: dict[str, str] = field(default_factory=dict)
    class_weight: Any = None
    settings: dict[str, Any] = field(default_factory=dict)  # the trainer's own

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """Check the parameters that all families share; the rest go to the trainer. None is the default."""
        types = get_type_hints(cls, include_extras=True)
        shared = {each.name for each in fields(cls)} - {"settings"}
        given = {name: value for name, value in parameters.items() if value is not None}
        own = {name: converted(name, given.pop(name), types[name]) for name in shared & given.keys()}
        return cls(**own, settings=given)

    def __post_init__(self) -> None:
        find_trainer(self.model, self.trainer)
        require(not (self.board and self.target), "give a target or a board, not both")
        self.family  # noqa: B018 - an unknown family or board is refused before any data is read

    @cached_property
    def family(self) -> Family:
        return self._board.family if self.board else family_named(self.target or DEFAULT_TARGET)

    def trainer_for(self, task: str) -> Trainer:
        return find_trainer(self.model, self.trainer, task)

    def train(self, problem: Problem, stand_in: Callable[..., Model] | None = None) -> Model:
        """Train within the budget or the board, by the trainer's own function or by `stand_in`."""
        trainer = self.trainer_for(problem.task)
        learn = partial(stand_in or trainer.train, problem, **trainer.checked(self.settings))
        divides = trainer.in_memory and problem.task == "regress"
        advice = "so it has no parallel core to count LUTs of; bound it by a board or by memory_kib"
        require(not (divides and self.luts), f"this model divides a sum by a count, {advice}")
        within: Callable[..., Model] = partial(self._within, learn)
        if self.luts and self.family is not GENERIC and is_too_wide(problem.layout):
            from alnhdl.flow.fit import fit_front_end

            within = partial(fit_front_end, within, self.family)
        if self.board:
            model = self._for_board(learn, within, trainer.in_memory, divides)
        else:
            model = within(self.luts, partial(count_luts, family=self.family))
        return self._noted(model, trainer, len(problem.codes))

    def _job(self, budget: Budget | None = None) -> Job:
        return Job(self.random_state, self.effort, self.family.lut_size, budget)

    def _within(self, learn: Callable[..., Model], luts: int | None, cost: Callable[[Model], int]) -> Model:
        model = learn(self._job(Budget(luts, cost) if luts else None))
        if luts and (size := cost(model)) > luts:
            raise CheckFailed(f"the model takes {size:,} LUTs, past the budget of {luts:,}")
        return model

    def _in_block_ram(self, learn: Callable[..., Model]) -> Model | None:
        """Shrink the memories until the design builds. Return None if the core itself is too large."""
        from alnhdl.flow.building import build_for_board

        board_kib = self._board.memory_bits / 8192
        for share in _TABLE_SHARES:
            model = learn(
                self._job(),
                memory_kib=min(share * board_kib, float(self.settings.get("memory_kib", board_kib))),
            )
            try:
                build_for_board(model, self._board)
            except CheckFailed:
                log.info(f"{model.training['memory_kib']:.1f} KiB of tables are too many.")
            else:
                return model
        return None

    def _for_board(
        self, learn: Callable[..., Model], within: Callable[..., Model], in_memory: bool, divides: bool
    ) -> Model:
        from alnhdl.flow.fit import fit_board

        if in_memory and not self.luts:
            if model := self._in_block_ram(learn):
                return model
            if divides:
                raise CheckFailed(f"no such regressor fits the {self._board.name}; a backfitted WiSARD does")
            log.info("Training it as logic instead, which costs accuracy.")
        return fit_board(within, self._board, self.luts)

    def _noted(self, model: Model, trainer: Trainer, rows: int) -> Model:
        """Record how the model was trained, and its size. No times: the same seed gives the same bytes."""
        notes: dict[str, Any] = {"trainer": trainer.name, "seed": self.random_state, "effort": self.effort}
        notes |= {"rows": rows, "target": self.family.name}
        notes |= {"board": self._board.name} if self.board else {}
        notes |= {"budget": self.luts} if self.luts else {}
        if not model.training.keys() & {"memory_kib", "luts"}:
            notes["luts"] = count_luts(model, self.family)
        return replace(model, training=model.training | notes)

    @cached_property
    def _board(self) -> Any:
        from alnhdl.boards import board_named

        return board_named(str(self.board))
