"""From a captured model and its options to a program."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ipusim
from ipusim._step import ReturnKind
from poptorch._capture.hints import whole_model_options
from poptorch._capture.model import CapturedModel
from poptorch.devices import MAX_IPUS, chosen_chip
from poptorch.enums import OutputMode
from poptorch.errors import Error, UnrecoverableError
from poptorch.options import Options
from poptorch.strategies import ShardedExecution

_RETURN_KINDS: dict[OutputMode, ReturnKind] = {
    OutputMode.All: "all",
    OutputMode.Final: "final",
    OutputMode.Sum: "sum",
    OutputMode.EveryN: "every_n",
}


@contextmanager
def translated(captured: CapturedModel) -> Iterator[None]:
    """Raises the compiler's and the device's errors as PopTorch's, with the user's line."""
    try:
        yield
    except ipusim.Error as error:
        quoted = re.findall(r"'([^'\s]+)'", str(error))
        nodes = [name for name in quoted if name in captured.origins]
        where = f" ('{nodes[0]}' is at {captured.origins[nodes[0]].line})" if nodes else ""
        kind = UnrecoverableError if isinstance(error, ipusim.Fault) else Error
        raise kind(f"{error}{where}") from error


def compile_program(
    captured: CapturedModel, options: Options, training: ipusim.Training | None
) -> ipusim.Program:
    anchors = options.anchored_tensors.values()
    target, tiles = chosen_chip(options.ipu_version)
    ipus = _ipu_count(captured, options)
    step = ipusim.Step(
        options.device_iterations,
        _returns(captured, options),
        states=list(captured.weights),
        updates=captured.updates,
        training=training,
        pipelining=_is_pipelined(captured, options),
        replicas=options.replication_factor,
    )
    with translated(captured):
        return ipusim.compile(
            captured.onnx,
            target,
            tiles,
            ipus,
            options=whole_model_options(options),
            anchors=list(dict.fromkeys(anchor.long_name for anchor in anchors)),
            step=step,
            stochastic_rounding=options.Precision.stochastic_rounding,
            engine_options=engine_options(options),
        )


def engine_options(options: Options) -> dict[str, Any]:
    given = dict(options._Popart.options.get("engineOptions", {}))
    if options.profile_dir is not None:
        given |= {"autoReport.all": True, "autoReport.directory": options.profile_dir}
    return given


def _returns(captured: CapturedModel, options: Options) -> dict[str, ipusim.AnchorReturn]:
    def anchor_return(mode: OutputMode, period: int) -> ipusim.AnchorReturn:
        default = OutputMode.Final if captured.loss else OutputMode.All
        kind = _RETURN_KINDS[default if mode == OutputMode.Default else mode]
        return ipusim.AnchorReturn(kind, period)

    usual = anchor_return(options.output_mode, options.output_return_period)
    returns = {value.name: usual for value in captured.outputs}
    for name, mode, period in options.anchored_tensors.values():
        returns[name] = usual if mode == OutputMode.Default else anchor_return(mode, period)
    return returns


def _ipu_count(captured: CapturedModel, options: Options) -> int:
    used = 1 + max((place.ipu for place in captured.places), default=0)
    rounded = 1 << (used - 1).bit_length()
    replicas = options.replication_factor
    if rounded != used and not options.auto_round_num_ipus:
        raise Error(
            f"The model specifies the use of {used * replicas} IPUs, however PopTorch must reserve "
            f"a minimum of {rounded * replicas} in order to allow the model to run, because the "
            "number must be a power of 2. Change the blocks, or set "
            "poptorch.Options().autoRoundNumIPUs(True)"
        )
    if rounded * replicas > MAX_IPUS:
        raise Error(f"Too many IPUs requested ({rounded * replicas}): the most is {MAX_IPUS}")
    return rounded * replicas


def _is_pipelined(captured: CapturedModel, options: Options) -> bool:
    """Raises if there are too few micro-batches to fill the pipeline."""
    stages = len({place.stage for place in captured.places})
    if stages <= 1 or isinstance(options.execution_strategy, ShardedExecution):
        return False
    # The backward pass has a stage for each forward one, and they share the last.
    with_backward = 2 * stages - 1
    if captured.loss and options.Training.gradient_accumulation < with_backward:
        raise Error(
            "poptorch.Options().Training.gradientAccumulation must be greater than or equal to "
            f"the number of pipeline stages ({with_backward}) when using "
            "poptorch.PipelinedExecution. That counts the stages of the backward pass too"
        )
    if not captured.loss and options.device_iterations < stages:
        raise Error(
            "poptorch.Options().deviceIterations must be greater than or equal to the number of "
            f"pipeline stages ({stages}) when using PopTorch.PipelinedExecution."
        )
    return True
