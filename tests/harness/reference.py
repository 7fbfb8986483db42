"""The right answers, from onnxruntime and from plain NumPy."""

import numpy as np
import onnxruntime


def onnxruntime_outputs(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    return session.run(None, case.inputs)


def _pad_field(x, pads):
    axes = x.ndim - 2
    return np.pad(x, [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)]) if pads else x


def _space_out(x, steps):
    field = [(size - 1) * step + 1 for size, step in zip(x.shape[2:], steps, strict=True)]
    spaced = np.zeros([*x.shape[:2], *field])
    spaced[(..., *(slice(None, None, step) for step in steps))] = x
    return spaced


def conv(x, w, bias=None, **attributes):
    """In float64, with the attributes of Conv and of one of MultiConv's convolutions."""
    ones = [1] * (x.ndim - 2)
    strides = attributes.get("strides", ones)
    x = _pad_field(_space_out(x, attributes.get("inDilations", ones)), attributes.get("pads"))
    dilations = np.array(attributes.get("dilations", ones))
    field = (np.array(x.shape[2:]) - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    batch, groups = len(x), x.shape[1] // w.shape[1]
    y = np.zeros((batch, groups, len(w) // groups, field.prod()))
    for tap in np.ndindex(w.shape[2:]):
        starts = tap * dilations
        window = map(slice, starts, starts + (field - 1) * strides + 1, strides)
        weights = w[(..., *tap)].reshape(groups, -1, w.shape[1]).astype(np.float64)
        y += weights @ x[(..., *window)].reshape(batch, groups, w.shape[1], -1)
    y = _pad_field(y.reshape(batch, len(w), *field), attributes.get("outPads"))
    return y if bias is None else y + bias.reshape(-1, *ones)


def assert_within_rounding(actual, exact, magnitude, terms, partials=np.float32):
    """Within terms * epsilon * the sum of the terms' magnitudes, plus the result's own rounding."""
    assert actual.shape == exact.shape
    summing = terms * float(np.finfo(partials).eps) * magnitude
    rounding = np.spacing((abs(exact) + summing).astype(actual.dtype)).astype(np.float64) / 2
    excess = abs(actual.astype(np.float64) - exact) - (summing + rounding)
    assert excess.max() <= 0


def assert_conv_close(actual, x, w, bias=None, partials=np.float32, **attributes):
    assert actual.dtype == x.dtype
    magnitude = conv(abs(x), abs(w), None if bias is None else abs(bias), **attributes)
    terms = w[0].size + (bias is not None)
    assert_within_rounding(actual, conv(x, w, bias, **attributes), magnitude, terms, partials)


def _ranks(x):
    """Equal elements get equal ranks. NaN is largest, and the two zeros are equal."""
    with np.errstate(invalid="ignore"):
        wide = x.astype(np.float64)
    return np.unique(wide.ravel(), return_inverse=True, equal_nan=True)[1].reshape(x.shape)


def top_k(x, k, axis=-1, largest=1, sorted=1):
    order = np.argsort(-_ranks(x) if largest else _ranks(x), axis, kind="stable")
    indices = np.take(order, np.arange(k), axis)
    if not sorted:
        indices = np.sort(indices, axis)
    return np.take_along_axis(x, indices, axis), indices


def median(x, axes=None, keepdims=1):
    axes = range(x.ndim) if axes is None else sorted(axis % x.ndim for axis in axes)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    rows = x.transpose(*kept, *axes).reshape(-1, int(np.prod([x.shape[axis] for axis in axes])))
    indices = np.argsort(_ranks(rows), 1, kind="stable")[:, (rows.shape[1] - 1) // 2]
    indices = np.where(np.isnan(rows).any(1), np.isnan(rows).argmax(1), indices)
    shape = [1 if i in axes else size for i, size in enumerate(x.shape) if keepdims or i in kept]
    values = rows[np.arange(len(rows)), indices]
    return values.reshape(shape), indices.astype(np.int32).reshape(shape)
