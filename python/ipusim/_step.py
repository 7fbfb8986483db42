"""What one run of a model does. docs/training.md has the shapes, state names and formulas."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Optimizer = Literal[
    "sgd",
    "torch_sgd",
    "adam",
    "adam_no_bias",
    "adamax",
    "lamb",
    "lamb_no_bias",
    "rmsprop",
    "centered_rmsprop",
    "adagrad",
    "adadelta",
]
Recomputation = Literal["marked", "norms", "balanced", "stages", "all"]
ReturnKind = Literal["all", "final", "sum", "every_n"]


@dataclass(frozen=True)
class AnchorReturn:
    """Which micro-batches an output or anchor is returned for."""

    kind: ReturnKind = "all"
    period: int = 1


@dataclass(frozen=True)
class Hyperparameter:
    """Unless it is constant, it is a variable that `Device.write_variable` can change."""

    value: float
    constant: bool = False


@dataclass(frozen=True)
class ParameterGroup:
    """Weights that override some hyper-parameters. A plain number is a constant one."""

    name: str
    weights: Sequence[str]
    hyperparameters: Mapping[str, Hyperparameter | float]


@dataclass(frozen=True)
class Training:
    """Minimise the value named `loss`. A hyper-parameter that is a plain number is constant."""

    loss: str
    optimizer: Optimizer = "sgd"
    hyperparameters: Mapping[str, Hyperparameter | float] = field(default_factory=dict)
    groups: Sequence[ParameterGroup] = ()
    frozen: Collection[str] = ()
    """Initializers that are not trained."""
    decoupled_weight_decay: bool = True
    """For the Adams and Lambs: decay as AdamW does, rather than add to the gradient."""
    accumulation_factor: int = 1
    """Micro-batches for each update."""
    mean_accumulation: bool = False
    """Average their gradients, rather than sum them."""
    recomputation: Recomputation = "marked"
    """Which forward values the backward pass computes again, rather than keeps."""


def all_hyperparameters(training: Training) -> dict[tuple[str, str | None], Hyperparameter]:
    """By their keys and the names of their groups, which are None for the general ones."""
    tables: list[tuple[str | None, Mapping[str, Hyperparameter | float]]]
    tables = [(None, training.hyperparameters)]
    tables += [(group.name, group.hyperparameters) for group in training.groups]
    return {
        (key, group): value if isinstance(value, Hyperparameter) else Hyperparameter(value, True)
        for group, table in tables
        for key, value in table.items()
    }


@dataclass(frozen=True)
class Step:
    """How many batches a run takes, what it returns, and what it keeps or learns."""

    batches_per_step: int = 1
    returns: Mapping[str, AnchorReturn] = field(default_factory=dict)
    """By the name of an output or anchor. The default is "all"."""
    constant_weights: bool = True
    """If false, floating-point initializers are variables, as they always are in training."""
    states: Collection[str] = ()
    """More initializers, of any type, to make variables."""
    updates: Mapping[str, str] = field(default_factory=dict)
    """After each micro-batch, the initializer (the key), a variable, takes the named value."""
    training: Training | None = None
    pipelining: bool = False
    """The model's stages work on successive micro-batches at once."""
    replicas: int = 1
    """Copies of the model on chips of their own. Each input and output gets an axis for them."""
