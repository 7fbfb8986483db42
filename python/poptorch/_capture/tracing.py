"""One run of a module's `forward` under the recorder, which leaves the module as it was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules import module as modules
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from poptorch._capture.recorder import Recorder, current
from poptorch._hooks import hook_error, refuse_grad_fn_hooks
from poptorch._location import user_line
from poptorch.errors import Error

BLOCK_MARK = "_poptorch_block"
"""The attribute of a module that begins a block: the block's id, and its IPU."""

_LOSSES = {
    function
    for name, function in vars(functional).items()
    if name.endswith("_loss") or "cross_entropy" in name or name == "kl_div"
}
_TAKE_LABELS = (functional.cross_entropy, functional.nll_loss)
_TAKE_ONE_TYPE = {
    *(torch.conv1d, torch.conv2d, torch.conv3d, torch.prelu, torch.einsum),
    *(
        getattr(owner, name)
        for owner in (torch, torch.Tensor)
        for name in ("matmul", "bmm", "baddbmm")
    ),
}
_ADD_HOOKS = (torch.Tensor.register_hook, torch.Tensor.register_post_accumulate_grad_hook)
_FROM_LISTS = (torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor)
_SET_DATA = vars(torch._C.TensorBase)["data"].__set__


def _without_mixed_floats(operands: Any) -> Any:
    """PyTorch would refuse float64 beside float32, which are one type on an IPU."""
    dtypes = {each.dtype for each in tree_leaves(operands) if isinstance(each, torch.Tensor)}
    if dtypes != {torch.float32, torch.float64}:
        return operands
    return tree_map_only(torch.Tensor, torch.Tensor.float, operands)


class _Calls(TorchFunctionMode):
    """Sees the calls that leave no trace among ATen's ops."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad):
            raise Error(
                f"{func.__name__}() at {user_line()}: a model's forward cannot take gradients. "
                "poptorch.trainingModel adds the backward pass"
            )
        if func in _ADD_HOOKS and self._recorder.training:
            raise hook_error(f"{func.__name__}()")
        if func == _SET_DATA and args[1] is not args[0]:
            raise Error(
                f"Assigning to .data at {user_line()} is not supported in a model's forward. Use "
                ".data.copy_()"
            )
        if func in (torch.Tensor.numpy, torch.Tensor.__array__, torch.Tensor.tolist):
            try:
                args = (self._recorder.known(args[0]), *args[1:])
            except Error as error:
                raise Error(f"{func.__name__}() at {user_line()}: {error}") from None
            with torch.utils._python_dispatch._disable_current_modes():
                return func(*args, **(kwargs or {}))
        if func in _FROM_LISTS:
            args = [self._with_values(func, each) for each in args]
            kwargs = {key: self._with_values(func, each) for key, each in (kwargs or {}).items()}
        # Labels are 32-bit on an IPU, so programs often make them so.
        if func in _TAKE_LABELS and args[1].dtype == torch.int32:
            args = (args[0], args[1].long(), *args[2:])
        if func in _TAKE_ONE_TYPE:
            args, kwargs = _without_mixed_floats((args, kwargs))
        result = func(*args, **(kwargs or {}))
        if func in _LOSSES:
            self._recorder.add_loss(result)
        return result

    def _with_values(self, func: Callable[..., Any], data: Any) -> Any:
        """PyTorch reads the tensors in a list directly, with no op to record."""
        if not isinstance(data, list | tuple):
            return data
        try:
            return tree_map_only(torch.Tensor, self._recorder.known, data)
        except Error:
            raise Error(
                f"{func.__name__}() at {user_line()} needs the values of the tensors in its list, "
                "but they are only known on the IPU. Use torch.stack"
            ) from None


@contextmanager
def tracing(model: torch.nn.Module, recorder: Recorder) -> Iterator[None]:
    # Buffers that were made in inference mode can only be changed in it.
    buffers = [buffer for buffer in model.buffers() if not is_lazy(buffer)]
    needs_inference_mode = not recorder.training and any(map(torch.is_inference, buffers))
    with ExitStack() as stack:
        stack.enter_context(_without_leftovers(model))
        stack.enter_context(_following_modules(model, recorder))
        stack.enter_context(_without_cpu_kernels())
        stack.enter_context(torch.inference_mode(needs_inference_mode))
        stack.enter_context(torch.set_grad_enabled(recorder.training))
        stack.enter_context(_Calls(recorder))
        stack.enter_context(recorder.recording())
        try:
            yield
        except RuntimeError as error:
            # Constructors such as torch.FloatTensor pass no mode on their way to the data.
            if "data is not allocated yet" not in str(error):
                raise
            raise Error(
                f"The model called at {user_line()} reads a tensor's data, which is only on the "
                "IPU. To make a tensor from a list of tensors, use torch.stack"
            ) from error
    refuse_grad_fn_hooks(recorder.loss_grad_fns)


@contextmanager
def _following_modules(model: torch.nn.Module, recorder: Recorder) -> Iterator[None]:
    paths = {id(module): path.replace(".", "/") for path, module in model.named_modules()}
    stack = recorder.g.module_paths

    def enter(module: torch.nn.Module, args: object) -> None:
        if current() is recorder:
            stack.append(paths.get(id(module), stack[-1]))
            if any(map(is_lazy, [*module.parameters(False), *module.buffers(False)])):
                raise Error(
                    f"The lazy module '{stack[-1] or type(module).__name__}' at {user_line()} has "
                    "no weights yet. Call the model once on the CPU first, or load a state_dict"
                )
            if BLOCK_MARK in vars(module):
                recorder.blocks.begin(*vars(module)[BLOCK_MARK])

    def leave(module: torch.nn.Module, args: object, result: object) -> None:
        if current() is recorder:
            stack.pop()

    with (
        modules.register_module_forward_pre_hook(enter),
        modules.register_module_forward_hook(leave, always_call=True),
    ):
        yield


@contextmanager
def _without_cpu_kernels() -> Iterator[None]:
    """Attention and recurrent layers otherwise arrive as single ops that only a CPU has."""
    mkldnn, fast_path = torch._C._get_mkldnn_enabled(), torch.backends.mha.get_fastpath_enabled()
    torch._C._set_mkldnn_enabled(False)
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch._C._set_mkldnn_enabled(mkldnn)
        torch.backends.mha.set_fastpath_enabled(fast_path)


@contextmanager
def _without_leftovers(model: torch.nn.Module) -> Iterator[None]:
    """Attributes that `forward` binds to fake tensors get their old values back."""
    tables: list[dict[str, Any]] = []
    for module in model.modules():
        tables += [module._parameters, module._buffers, vars(module)]
    saved = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, before in zip(tables, saved, strict=True):
            for name, value in list(table.items()):
                is_new = name not in before or value is not before[name]
                if is_new and any(isinstance(leaf, FakeTensor) for leaf in tree_leaves(value)):
                    del table[name]
                    if name in before:
                        table[name] = before[name]
