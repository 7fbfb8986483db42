"""A compiled model on its device: inputs, outputs and weights in PyTorch's terms."""

import itertools
import sys
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_unflatten
from torch.utils.weak import WeakTensorKeyDictionary

import ipusim
from ipusim._names import RANDOM_SEED, without_prefix
from poptorch._arguments import Arguments
from poptorch._capture.model import CapturedModel
from poptorch._compilation import compile_program, engine_options, translated
from poptorch._graph.emitter import Value
from poptorch._graph.types import from_device, to_numpy
from poptorch.errors import Error
from poptorch.options import Options

# When a device last changed each weight. That tells the other wrappers of a module to fetch it.
_changed_at: Any = WeakTensorKeyDictionary()
_clock = itertools.count(1)


class _TrainingOutput(torch.Tensor):
    """A plain tensor in all but `backward`."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def backward(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Error(
            "backward() cannot be called explicitly on outputs of a PopTorch model. A call of a "
            "trainingModel has already done the backward pass and the update"
        )

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.detach())

    def __format__(self, format_spec: str) -> str:
        return format(self.detach(), format_spec)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.clone()


class Session:
    def __init__(
        self, captured: CapturedModel, options: Options, training: ipusim.Training | None
    ) -> None:
        self.captured = captured
        self.training = training
        self.last_run: ipusim.Result | None = None
        program = compile_program(captured, options, training)
        with translated(captured):
            self.device = ipusim.Device(program, engine_options=engine_options(options))
        seed = torch.initial_seed() if options.random_seed is None else options.random_seed
        self.device.set_random_seed(seed % 2**64)
        variables = program.variables
        self._weights = {name: w for name, w in captured.weights.items() if name in variables}
        self._changing = set(captured.updates)
        if training:
            self._changing.update(name for group in training.groups for name in group.weights)
        self._fetched_at = next(_clock)
        self._types: dict[str, ipusim.TensorType] = {}

    def run(self, arguments: Arguments) -> Any:
        captured = self.captured
        tensors = [tensor for _, tensor in arguments.tensors]
        types = self.device.program.inputs
        inputs = {
            name: to_numpy(tensor).reshape(types[name].shape)
            for name, tensor in zip(captured.inputs, tensors, strict=True)
            if name in types
        }
        self.weights_to_device(changed_after=self._fetched_at)
        with translated(captured):
            self.last_run = self.device.run(inputs)
        self.weights_to_host()
        for index, value in captured.changed_inputs.items():
            _overwrite(tensors[index], self.output(value.name, len(value.shape)))
        for title, value in captured.printed:
            print(f"{title}: {self.output(value.name, len(value.shape))}", file=sys.stderr)
        return tree_unflatten(map(self._result, captured.results), captured.structure)

    def output(self, name: str, rank: int) -> torch.Tensor:
        """Micro-batches of this rank are joined along dimension 0."""
        assert self.last_run
        tensor = from_device(self.last_run.outputs[name])
        return tensor if tensor.dim() == rank else tensor.flatten(0, tensor.dim() - max(rank, 1))

    def anchored(self, name: str) -> torch.Tensor:
        if not self._types:
            self._types = ipusim.infer_types(self.captured.onnx)
        known = self._types.get(without_prefix(name))
        return self.output(name, len(known.shape) if known else 0)

    def continue_random_numbers(self, earlier: "Session") -> None:
        if all(RANDOM_SEED in each.device.program.variables for each in (self, earlier)):
            self.device.write_variable(RANDOM_SEED, earlier.device.read_variable(RANDOM_SEED))

    def weights_to_device(self, changed_after: int = -1) -> None:
        with translated(self.captured):
            for name, tensor in self._weights.items():
                if _changed_at.get(tensor, 0) > changed_after:
                    self.device.write_variable(name, to_numpy(tensor))
        self._fetched_at = next(_clock)

    def weights_to_host(self) -> None:
        """Only those that the device changes."""
        self.weights_to_device(changed_after=self._fetched_at)
        for name, tensor in self._weights.items():
            if name in self._changing:
                _overwrite(tensor, torch.from_numpy(self.device.read_variable(name)))
                _changed_at[tensor] = self._fetched_at

    def _result(self, leaf: Any) -> Any:
        if not isinstance(leaf, Value):
            return leaf
        tensor = self.output(leaf.name, len(leaf.shape))
        return tensor.as_subclass(_TrainingOutput) if self.training else tensor


def _overwrite(tensor: torch.Tensor, value: torch.Tensor) -> None:
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        tensor.copy_(value.reshape(tensor.shape))
