"""Random convolutions, small enough for one tile."""

import numpy as np

from harness.data import random_shape


def random_conv(rng, draw, dtype, field_axes=None, multi=False):
    """Returns (x, w) or (x, w, bias), made by `draw`, and the attributes of Conv or MultiConv."""
    axes = field_axes or int(rng.choice([1, 2, 2, 3]))
    groups = int(rng.choice([1, 1, 1, 2, 3, 8]))
    channels = [1, 2, 3, 8, 16, 17, 33] if groups == 1 else [1, 1, 2, 5]
    inputs, outputs = (int(rng.choice(channels)) for _ in range(2))
    kernel = random_shape(rng, axes, [5, 3, 2][axes - 1])
    attributes = {
        "strides": random_shape(rng, axes, 3),
        "dilations": random_shape(rng, axes, 2),
        "pads": rng.integers(0, 3, 2 * axes).tolist(),
    }
    if multi:
        attributes["inDilations"] = random_shape(rng, axes, 2 if axes < 3 else 1)
        attributes["outPads"] = rng.choice([0, 0, 1, 2], 2 * axes).tolist()
    else:
        attributes["group"] = groups

    field = (np.array(kernel) - 1) * attributes["dilations"]
    field += random_shape(rng, axes, [60, 9, 4][axes - 1])
    shapes = [
        (int(rng.integers(1, 4)), groups * inputs, *field),
        (groups * outputs, inputs, *kernel),
        (groups * outputs,),
    ]
    return [draw(rng, shape, dtype) for shape in shapes[: rng.integers(2, 4)]], attributes
