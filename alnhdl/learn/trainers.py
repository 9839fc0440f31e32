"""Every way to train a model. A new family is a module with a `train` function, and a line here.

A trainer is `train(problem, job, **settings) -> Model`. Its keyword-only parameters are its settings:
`--set` and the estimators reach them by name, and their annotations say what values they take.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import unwrap
from pkgutil import resolve_name
from typing import Any, get_type_hints

from alnhdl.errors import InputError, require

_SUPERVISED = ("classify", "regress", "multilabel")


@dataclass(frozen=True)
class Trainer:
    model: str
    name: str
    tasks: tuple[str, ...]
    home: str  # module:function in this package, imported on first use
    in_memory: bool = False  # on a board it lives in block RAM, not in logic

    @property
    def train(self) -> Callable[..., Any]:
        return resolve_name(f"alnhdl.learn.{self.home}")

    @property
    def settings(self) -> dict[str, Any]:
        """Each setting's type, by name."""
        types = get_type_hints(self.train, include_extras=True)
        return {name: types[name] for name in unwrap(self.train).__kwdefaults__ or ()}

    def checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that are not None, each converted to its type."""
        types, given = self.settings, {name: value for name, value in settings.items() if value is not None}
        for name in given.keys() - types.keys():
            hint = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, types, 1))
            owner = f"the {self.name} trainer of {self.model}"
            raise InputError(f"{owner} has no setting {name!r}{hint}; it has {', '.join(types)}")
        return {name: converted(name, value, types[name]) for name, value in given.items()}


# The first line that suits a model and a task is its default.
TRAINERS = (
    Trainer("wisard", "backfit", _SUPERVISED, "backfit:train_wisard"),
    Trainer("wisard", "one-pass", ("classify",), "one_pass:train", in_memory=True),
    Trainer("wisard", "one-pass", ("regress", "multilabel"), "one_pass_means:train", in_memory=True),
    Trainer("wisard", "one-pass", ("cluster",), "cluster:train", in_memory=True),
    Trainer("aln", "backfit", _SUPERVISED, "backfit:train_aln"),
    Trainer("aln", "adaptive", _SUPERVISED, "adaptive:train"),
    Trainer("pln", "beta-retry", ("classify",), "pln:train"),
    Trainer("vgram", "one-pass", _SUPERVISED, "vgram:train", in_memory=True),
)
MODELS = tuple(dict.fromkeys(trainer.model for trainer in TRAINERS))


def find_trainer(model: str, name: str | None, task: str | None = None) -> Trainer:
    """Return the model's trainer of that name, or its default one, for the task if one is given."""
    require(model in MODELS, f"there is no model {model!r}; choose from {', '.join(MODELS)}")
    own = [trainer for trainer in TRAINERS if trainer.model == model]
    named = [trainer for trainer in own if name in (None, trainer.name)]
    names = ", ".join(dict.fromkeys(trainer.name for trainer in own))
    require(named, f"{model} has no trainer {name!r}; choose from {names}")
    able = [trainer for trainer in named if task is None or task in trainer.tasks]
    others = ", ".join(f"{other.model} ({other.name})" for other in TRAINERS if task in other.tasks)
    require(able, f"{model} ({named[0].name}) cannot do the task {task}; these can: {others}")
    return able[0]


def converted(name: str, value: Any, kind: Any) -> Any:
    """Return `value` as the type `kind`. Text is parsed, since the command line has nothing else."""
    import msgspec

    try:
        return msgspec.convert(value.item() if hasattr(value, "item") else value, kind, strict=False)
    except ValueError as error:
        raise InputError(f"{name} cannot be {value!r}: {str(error).replace('`', '')}") from error
