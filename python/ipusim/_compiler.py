"""From a model to a program."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from ipusim._model import Codelets, ModelLike, import_options, parse
from ipusim._options import Options, as_text
from ipusim._program import Program
from ipusim._step import Step
from ipusim._target import TargetLike, native_target


def compile(
    model: ModelLike,
    target: TargetLike = "mk2",
    tiles: int | None = None,
    ipus: int | None = None,
    precision: str | None = None,
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    options: Options | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    anchors: Sequence[str] = (),
    anchors_only: bool = False,
    step: Step | None = None,
    codelets: Codelets | None = None,
    stochastic_rounding: bool = False,
    engine_options: Options | None = None,
) -> Program:
    """Compiles an ONNX model: a path, bytes or an `onnx.ModelProto`.

    Args:
        target: a preset's name, the path of a target file, or a dict of its fields.
        tiles: for each chip, if not the target's own count.
        ipus: chips, replicas included, if not the target's own count, which is 1 in the presets.
        precision: "fp16" runs an f32 model in f16. Its inputs and outputs stay f32.
        dims: the sizes of symbolic dimensions.
        constants: inputs to compile in. Those whose values fix shapes must be here.
        options: Poplibs' convolution options, for the whole model.
        input_shapes: the shapes of inputs, where the model and `dims` leave them open. An
            input that has an initializer is run-time data only if it is here.
        anchors: values to return after the model's outputs; in training, gradients too.
        anchors_only: return the anchors alone.
        step: batches, variables and training.
        codelets: the assembly file of each elementwise custom op, by the op's type.
        stochastic_rounding: narrow f32 to f16 at random, in proportion to the distances.
        engine_options: as for a Device. With "autoReport.all", a model that does not fit still
            leaves a report of its memory.
    """
    machine = native_target(target, tiles, ipus)
    settings = import_options(
        dims, input_shapes, constants, options, step, anchors, anchors_only, precision, codelets
    )
    reports = as_text(engine_options, "engine_options")
    return Program(parse(model).compile(machine, settings, stochastic_rounding, reports))
