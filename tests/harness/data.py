"""Random test data."""

import numpy as np

TILE_COUNTS = [1, 4, 7, 64, 1472]
# (target, tiles). The mk1 tile has half the AMP units and less memory.
MACHINES = [*(("mk2", tiles) for tiles in TILE_COUNTS), ("mk1", 7), ("mk1", 1216)]
# Ties and edges break where work is split.
EDGE_TILE_COUNTS = [1, 4, 1472]


def small_integers(rng, shape, dtype, limit=3):
    """Sums and products of these are exact, in any order."""
    lowest = 0 if np.dtype(dtype).kind in "ub" else -limit
    return np.asarray(rng.integers(lowest, limit + 1, shape)).astype(dtype)


def any_values(rng, shape, dtype):
    """Normal floats, or integers from all the range that the device holds."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape, np.float32)).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(f"{dtype.kind}{min(dtype.itemsize, 4)}")
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def any_bits(rng, shape, dtype):
    """Every bit pattern, and the awkward ones often: NaNs, infinities, zeros and denormals."""
    dtype = np.dtype(dtype)
    x = any_values(rng, shape, f"u{dtype.itemsize}").view(dtype)
    if dtype.kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        awkward = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny]
    else:
        awkward = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    chosen = rng.random(shape) < 0.2
    x[chosen] = rng.choice(np.array(awkward, dtype), chosen.sum())
    return x


def random_shape(rng, rank, longest):
    return [int(size) for size in rng.integers(1, longest + 1, rank)]
