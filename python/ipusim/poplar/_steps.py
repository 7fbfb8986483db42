"""What a graph runs. Each step behaves as if the one before had finished on every tile."""

from ipusim import _core
from ipusim._arguments import instance, integer, refuse, text
from ipusim.poplar._tensor import Tensor, native_tensor


class Step:
    """Any of the classes below. A list of steps serves as a Sequence."""

    _native: _core.Step


Steps = Step | list["Steps"] | tuple["Steps", ...]


def native_step(steps: Steps) -> _core.Step:
    if isinstance(steps, list | tuple):
        return _core.Step.sequence([native_step(step) for step in steps])
    if not isinstance(steps, Step):
        refuse(steps, "a step", "an Execute, Copy, HostInput, HostOutput, Repeat or Sequence")
    return steps._native


class Execute(Step):
    def __init__(self, compute_set: _core.ComputeSet) -> None:
        self._native = _core.Step.execute(instance(compute_set, _core.ComputeSet, "what is run"))


class Copy(Step):
    """Between tensors of one type and size, in row-major order. They may overlap."""

    def __init__(self, source: Tensor, destination: Tensor) -> None:
        self._native = _core.Step.copy(
            native_tensor(source, "the source"), native_tensor(destination, "the destination")
        )


class HostInput(Step):
    """The host's array has one more axis, in front, for each Repeat around this step."""

    def __init__(self, name: str, destination: Tensor) -> None:
        self._native = _core.Step.host_input(
            text(name, "the name"), native_tensor(destination, "the destination")
        )


class HostOutput(Step):
    """The host's array has one more axis, in front, for each Repeat around this step."""

    def __init__(self, name: str, source: Tensor) -> None:
        self._native = _core.Step.host_output(
            text(name, "the name"), native_tensor(source, "the source")
        )


class Repeat(Step):
    def __init__(self, count: int, body: Steps) -> None:
        self._native = _core.Step.repeat(integer(count, "the count"), native_step(body))


class Sequence(Step):
    def __init__(self, *steps: Steps) -> None:
        self._native = native_step(steps)
