"""Everything that a user says about training, and the steps from there to a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Self, get_type_hints

from msgspec import Meta

from alnhdl.errors import CheckFailed, require
from alnhdl.learn.problem import Budget, Effort, Job, Problem
from alnhdl.learn.trainers import Trainer, converted, find_trainer
from alnhdl.model import Model, replace
from alnhdl.netlist.family import Family, family_named

DEFAULT_TARGET = "xc7"
_TABLE_SHARE = 0.5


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
        """Check the parameters that all families share; the rest go to the trainer. None means the default."""
        types = get_type_hints(cls, include_extras=True)
        shared = {each.name for each in fields(cls)} - {"settings"}
        given = {name: value for name, value in parameters.items() if value is not None}
        own = {name: converted(name, given.pop(name), types[name]) for name in shared & given.keys()}
        return cls(**own, settings=given)

    def __post_init__(self) -> None:
        find_trainer(self.model, self.trainer)
        require(
            not (self.board and self.target), "give a target or a board, not both: a board has its family"
        )
        self.family  # noqa: B018 - an unknown family or board is refused before any data is read

    @property
    def family(self) -> Family:
        return self._board.family if self.board else family_named(self.target or DEFAULT_TARGET)

    def trainer_for(self, task: str) -> Trainer:
        return find_trainer(self.model, self.trainer, task)

    def job(self, budget: Budget | None = None) -> Job:
        return Job(self.random_state, self.effort, self.family.lut_size, budget)

    def train(self, problem: Problem, train: Callable[..., Model] | None = None) -> Model:
        """Train within the budget or the board. `train` stands in for the trainer's own function."""
        trainer = self.trainer_for(problem.task)
        settings, learn = trainer.checked(self.settings), train or trainer.train

        divides = trainer.in_memory and problem.task == "regress"
        advice = "so it has no parallel core to count LUTs of; bound it by a board or by memory_kib"
        require(not (divides and self.luts), f"this model divides a sum by a count, {advice}")

        def within(luts: int | None, cost: Callable[[Model], int]) -> Model:
            luts = min(filter(None, (luts, self.luts)), default=None)
            model = learn(problem, self.job(Budget(luts, cost) if luts else None), **settings)
            if luts and cost(model) > luts:
                raise CheckFailed(f"the model takes {cost(model):,} LUTs, past the budget of {luts:,}")
            return model

        if self.board and trainer.in_memory and not self.luts:
            settings.setdefault("memory_kib", _TABLE_SHARE * self._board.memory_bits / 8192)
        elif self.board:
            from alnhdl.flow.fit import fit_board

            return self.noted(fit_board(within, self._board), trainer, len(problem.codes))
        return self.noted(within(None, self._count_luts), trainer, len(problem.codes))

    def noted(self, model: Model, trainer: Trainer, rows: int) -> Model:
        """Record how the model was trained, and its size. No times: the same seed gives the same bytes."""
        notes: dict[str, Any] = {"trainer": trainer.name, "seed": self.random_state, "effort": self.effort}
        notes |= {"rows": model.training.get("rows", rows), "target": self.family.name}
        notes |= {"board": self._board.name} if self.board else {}
        notes |= {"budget": self.luts} if self.luts else {}
        notes |= {} if "memory_kib" in model.training else {"luts": self._count_luts(model)}
        return replace(model, training=model.training | notes)

    def _count_luts(self, model: Model) -> int:
        from alnhdl.netlist.cost import count_luts

        return count_luts(model, self.family)

    @property
    def _board(self) -> Any:
        from alnhdl.boards import board_named

        return board_named(self.board)
