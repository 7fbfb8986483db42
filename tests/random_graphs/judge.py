"""Compiles and runs a case, and holds what comes back to the reference."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from onnx import helper

import ipusim
from harness.package import time_limit
from random_graphs import bounds
from random_graphs.builder import Dice
from random_graphs.case import GRADIENT

PASSED, TOO_LARGE = "passed", "out of memory"
LEARNING_RATE = 0.5
SECONDS, CYCLES = 300, 10**9


@dataclass
class Verdict:
    kind: str
    detail: str = ""
    closeness: Counter = field(default_factory=Counter)  # of the tensors that were compared

    @property
    def is_failure(self):
        return self.kind not in (PASSED, TOO_LARGE)


class MismatchError(Exception):
    pass


def place(model, settings):
    """In order for a pipeline, and anywhere otherwise."""
    nodes = model.graph.node
    dice = Dice(len(nodes))
    chips = [dice.randrange(settings.shards) for _ in nodes]
    for each, chip in zip(nodes, sorted(chips) if settings.pipelining else chips, strict=True):
        each.attribute.append(helper.make_attribute("__ipu_number", chip))


def updates_weights(settings):
    """With more data than one micro-batch, the rate is 0, so that one reference serves for all."""
    return settings.trains and settings.batches * settings.replicas * settings.runs == 1


def anchors_of(case):
    """Some weights' gradients show only in their updates."""
    return [
        GRADIENT + x.name
        for x in case.differentiated
        if x.role == "input"
        or not updates_weights(case.settings)
        or zlib.crc32(x.name.encode()) % 2
    ]


def step_of(case):
    settings = case.settings
    shared = {"pipelining": settings.pipelining, "replicas": settings.replicas}
    if not settings.trains:
        return ipusim.Step(
            settings.batches, constant_weights=not settings.variable_weights, **shared
        )
    accumulates = settings.pipelining or settings.batches % 2 == 1
    training = ipusim.Training(
        case.whole.outputs[-1].name,
        hyperparameters={
            "learning_rate": LEARNING_RATE
            if updates_weights(settings)
            else ipusim.Hyperparameter(0)
        },
        frozen=[
            x.name
            for x in case.leaves
            if x.role != "input" and x.is_float and x not in case.differentiated
        ],
        accumulation_factor=settings.batches if accumulates else 1,
        recomputation=settings.recomputation,
    )
    return ipusim.Step(1 if accumulates else settings.batches, training=training, **shared)


def model_of(case):
    model = case.whole.to_model(case.settings.opset)
    if case.settings.is_placed:
        place(model, case.settings)
    return model


def compiled(case):
    settings, arithmetic = case.settings, case.settings.arithmetic
    return ipusim.compile(
        model_of(case),
        settings.target,
        settings.tiles,
        settings.shards * settings.replicas,
        "fp16" if arithmetic.fp16 else None,
        options=settings.options | ({"partialsType": "half"} if arithmetic.half_partials else {}),
        anchors=anchors_of(case),
        step=step_of(case),
        stochastic_rounding=arithmetic.stochastic,
    )


def closeness(ball):
    if not ball.error.any():
        return "exactly"
    share = float(ball.error.max() / ball.centre.abs().max())
    return next((f"to {limit:g}" for limit in (1e-5, 1e-3, 1e-1) if share <= limit), "loosely")


def compare(name, actual, dtype, ball):
    centre, error = ball.centre.numpy(), ball.error.numpy()
    if (actual.dtype, actual.shape) != (dtype, centre.shape):
        raise MismatchError(
            f"{name} is {actual.dtype}{list(actual.shape)}, not {dtype}{list(centre.shape)}"
        )
    distance = np.nan_to_num(abs(actual.astype(np.float64) - centre), nan=np.inf)
    is_wrong = ~(distance <= error)
    if is_wrong.any():
        worst = np.unravel_index((distance - error).argmax(), centre.shape)
        raise MismatchError(
            f"{name}{list(map(int, worst))} is {actual[worst]:.9g}, "
            f"not {centre[worst]:.9g} ± {error[worst]:.2g}; "
            f"{is_wrong.sum()} of {centre.size} elements are out of bounds"
        )
    return closeness(ball)


def check_run(case, device, samples):
    """Yields how closely each tensor was checked."""
    settings = case.settings
    leading = [n for n in (settings.batches, settings.replicas) if n > 1]
    inputs = {
        name: np.stack([each.inputs[name] for each in samples]).reshape([*leading, *x.shape])
        for name, x in samples[0].inputs.items()
    }
    outputs = device.run(inputs, max_cycles=CYCLES).outputs
    values = {x.name: x for x in case.whole.outputs}
    values |= {GRADIENT + x.name: x for x in case.differentiated}
    for name in [*(x.name for x in case.whole.outputs), *anchors_of(case)]:
        x = values[name]
        for index, sample in zip(np.ndindex(*leading), samples, strict=True):
            actual = np.asarray(outputs[name][index])
            if x not in case.properties:
                yield compare(name, actual, x.dtype, sample.expected[name])
            elif (actual.dtype, actual.shape) != (x.dtype, x.shape) or not case.properties[x](
                actual
            ):
                raise MismatchError(f"{name} does not follow its distribution")
    for x in case.differentiated:
        if x.role == "weight" and updates_weights(settings):
            change = samples[0].expected[GRADIENT + x.name] * LEARNING_RATE
            ball = settings.arithmetic.stored(bounds.exact(x.data) - change, x.dtype)
            yield compare(f"the updated {x.name}", device.read_variable(x.name), x.dtype, ball)


def judge(case):
    verdict = Verdict(PASSED)
    each_run = len(case.samples) // case.settings.runs
    try:
        with time_limit(SECONDS), ipusim.Device(compiled(case), case.settings.engine, 1) as device:
            for first in range(0, len(case.samples), each_run):
                verdict.closeness.update(
                    check_run(case, device, case.samples[first : first + each_run])
                )
    except MismatchError as error:
        return Verdict("wrong result", str(error))
    except ipusim.OutOfMemoryError as error:
        return Verdict(TOO_LARGE, str(error))
    except (ipusim.Error, ipusim.InternalError, TimeoutError) as error:
        kind = "refused" if type(error) is ipusim.Error else type(error).__name__
        return Verdict(kind, str(error))
    return verdict
