"""The wrappers that compile a module and run it on the IPU."""

import weakref
from collections.abc import Mapping
from typing import Any, Self

import torch

import ipusim
from ipusim._names import GRADIENT
from poptorch._arguments import Arguments
from poptorch._capture.model import CapturedModel, capture, capture_again
from poptorch._compilation import translated
from poptorch._hooks import refuse_module_hooks, refuse_weight_hooks
from poptorch._loaded_state import restore_precision
from poptorch._optimizer_state import OptimizerState
from poptorch._session import Session
from poptorch._training import (
    check_optimizer,
    compiled_part,
    describe_training,
    write_hyperparameters,
)
from poptorch.enums import ConnectionType
from poptorch.errors import Error
from poptorch.logs import logger
from poptorch.options import Options

_DEFAULT_LEARNING_RATE = 0.01


class PoplarExecutor:
    """Call it as you would the module. The first call compiles."""

    def __init__(
        self,
        model: torch.nn.Module,
        options: Options | None,
        optimizer: torch.optim.Optimizer | None,
    ) -> None:
        options = Options() if options is None else options
        if not isinstance(options, Options):
            raise Error(f"The options must be poptorch.Options, not {type(options).__name__}")
        if optimizer is None and options.Training.gradient_accumulation != 1:
            raise Error(
                "Gradient accumulation should be left to its default value (1) for inference"
            )
        options._freeze()
        self.model = model
        self.options = options
        self._session: Session | None = None
        self._compiled_for: Arguments | None = None
        self._is_attached = False
        self._optimizer: torch.optim.Optimizer | None = None
        self._optimizer_hooks: list[torch.utils.hooks.RemovableHandle] = []
        if optimizer is not None:
            check_optimizer(optimizer)
            self._follow(optimizer)

    def __getattr__(self, name: str) -> Any:
        if "model" not in vars(self):
            raise AttributeError(name)
        return getattr(self.model, name)

    def __repr__(self) -> str:
        return f"PoplarExecutor({self.model!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.options.connection_type == ConnectionType.Never:
            raise Error(
                "Trying to run a model on an offline device (ConnectionType.Never): use "
                "model.compile(inputs) instead of model(inputs)"
            )
        arguments = self._prepare(args, kwargs)
        self._is_attached = True
        results = self._compiled().run(arguments)
        if self._optimizer is not None:
            # Or a learning rate's scheduler warns that the optimizer has made no step.
            vars(self._optimizer)["_opt_called"] = True
        if self.options.log_cycle_count:
            logger.info("Total number of IPU cycles: %d", self.cycleCount())
        return results

    forward = __call__

    def train(self, mode: bool = True) -> Self:
        """Sets the module's flag, which counts when it is next compiled."""
        self.model.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        self._prepare(args, kwargs)

    def isCompiled(self) -> bool:
        return self._session is not None

    def destroy(self) -> None:
        """Frees the device. The module and the optimizer keep what was learnt."""
        if self._session:
            self._state_to_host()
            self._session.device.close()
        self._session = self._compiled_for = None
        self._is_attached = False

    def copyWeightsToHost(self) -> None:
        self._compiled().weights_to_host()

    def copyWeightsToDevice(self) -> None:
        self._compiled().weights_to_device()

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> Any:
        result = self.model.load_state_dict(state_dict, strict)
        if self._session:
            self.copyWeightsToDevice()
        return result

    def setOptimizer(self, optimizer: torch.optim.Optimizer) -> None:
        """Sends its settings to the device. One of the same kind takes over the device's state."""
        if self._optimizer is None:
            raise Error("setOptimizer is only for models from poptorch.trainingModel")
        check_optimizer(optimizer)
        session = self._session
        if not session or not session.training:
            self._follow(optimizer)
            return
        captured, before = session.captured, session.training
        if self._compiled_for and any(captured.weights[w].requires_grad for w in captured.frozen):
            refuse_module_hooks(self.model)
            captured = capture_again(self.model, self._compiled_for, self.options, captured)
        assert captured.loss
        training = describe_training(optimizer, captured.loss, captured.weights, self.options)
        brings_state = optimizer is not self._optimizer and bool(optimizer.state)
        if captured is session.captured and compiled_part(training) == compiled_part(before):
            with translated(captured):
                write_hyperparameters(session.device, training)
            session.training = training
            self._follow(optimizer)
            if brings_state:
                self._state_to_device()
            return
        self._session = Session(captured, self.options, training)
        self._session.last_run = session.last_run
        self._session.weights_to_device()
        if training.optimizer == before.optimizer and not brings_state:
            OptimizerState(optimizer, session.captured.weights).to_host(session.device)
        self._session.continue_random_numbers(session)
        self._follow(optimizer)
        self._state_to_device()

    def isAttachedToDevice(self) -> bool:
        return self._is_attached

    def attachToDevice(self) -> None:
        self._compiled()
        if self._is_attached:
            raise Error("Device is already attached")
        self._is_attached = True

    def detachFromDevice(self) -> None:
        self._compiled()
        if not self._is_attached:
            raise Error("Device is not attached")
        self._is_attached = False

    def cycleCount(self) -> int:
        """The cycles of the last call, host transfers included."""
        if not self.options.log_cycle_count:
            raise Error(
                "Cycle count logging is disabled. Please set option logCycleCount to True to "
                "enable."
            )
        return self.lastRun().cycles

    def lastRun(self) -> ipusim.Result:
        """Not in PopTorch: the last call's cycles, profile and summary."""
        run = self._compiled().last_run
        if run is None:
            raise Error("Please run the model at least once first.")
        return run

    def getTensorNames(self) -> list[str]:
        """What `Options.anchorTensor` takes."""
        session = self._compiled()
        graph = session.captured.onnx.graph
        names = [value.name for value in (*graph.input, *graph.initializer)]
        names += [name for node in graph.node for name in node.output]
        return names + [GRADIENT + name for name in names if session.training]

    def getAnchoredTensor(self, short_name: str) -> torch.Tensor:
        anchors = self.options.anchored_tensors
        if short_name not in anchors:
            raise Error(f"No tensor is anchored as '{short_name}'. There are: {list(anchors)}")
        self.lastRun()
        return self._compiled().anchored(anchors[short_name].long_name)

    def _compiled(self) -> Session:
        if self._session is None:
            raise Error("Model has not been compiled or has been destroyed.")
        return self._session

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        arguments = Arguments(self.model, self.options, args, kwargs)
        if self._optimizer is not None:
            refuse_module_hooks(self.model)
        if self._compiled_for:
            arguments.check_same_form(self._compiled_for)
            if self._optimizer is not None:
                refuse_weight_hooks(self._compiled().captured.weights.items())
            return arguments
        captured = capture(self.model, arguments, self.options, self._optimizer is not None)
        self._session = Session(captured, self.options, self._training(captured))
        self._compiled_for = arguments
        self._is_attached = self.options.connection_type == ConnectionType.Always
        self._state_to_device()
        return arguments

    def _training(self, captured: CapturedModel) -> ipusim.Training | None:
        if self._optimizer is None or captured.loss is None:
            return None
        refuse_weight_hooks(captured.weights.items())
        return describe_training(self._optimizer, captured.loss, captured.weights, self.options)

    def _follow(self, optimizer: torch.optim.Optimizer) -> None:
        """Makes its `state_dict` and `load_state_dict` reach the device."""
        for hook in self._optimizer_hooks:
            hook.remove()
        # Weakly, so that an optimizer does not keep a device alive.
        to_host, to_device = map(weakref.WeakMethod, (self._state_to_host, self._state_loaded))
        self._optimizer_hooks = [
            optimizer.register_state_dict_pre_hook(lambda _: _call_if_alive(to_host)),
            optimizer.register_load_state_dict_post_hook(lambda _: _call_if_alive(to_device)),
        ]
        self._optimizer = optimizer
        restore_precision(optimizer)

    def _state_loaded(self) -> None:
        if self._optimizer is not None:
            restore_precision(self._optimizer)
            # Before, in case the loaded settings need a new program, which takes over the state.
            self._state_to_device()
            self.setOptimizer(self._optimizer)

    def _state_to_host(self) -> None:
        session = self._session
        if session and self._optimizer is not None:
            OptimizerState(self._optimizer, session.captured.weights).to_host(session.device)

    def _state_to_device(self) -> None:
        session = self._session
        if session and self._optimizer is not None:
            with translated(session.captured):
                OptimizerState(self._optimizer, session.captured.weights).to_device(session.device)


def _call_if_alive(method: "weakref.WeakMethod[Any]") -> None:
    if alive := method():
        alive()


def _module_of(model: torch.nn.Module | PoplarExecutor) -> torch.nn.Module:
    module = model.model if isinstance(model, PoplarExecutor) else model
    if not isinstance(module, torch.nn.Module):
        raise Error(f"The model must be a torch.nn.Module, not {type(model).__name__}")
    return module


def inferenceModel(
    model: torch.nn.Module | PoplarExecutor, options: Options | None = None
) -> PoplarExecutor:
    return PoplarExecutor(_module_of(model), options, None)


def trainingModel(
    model: torch.nn.Module | PoplarExecutor,
    options: Options | None = None,
    optimizer: torch.optim.Optimizer | None = None,
) -> PoplarExecutor:
    """Each call is a forward pass, a backward pass and an update."""
    module = _module_of(model)
    if optimizer is None:
        # As a group, which may be empty.
        optimizer = torch.optim.SGD([{"params": module.parameters()}], _DEFAULT_LEARNING_RATE)
    return PoplarExecutor(module, options, optimizer)
