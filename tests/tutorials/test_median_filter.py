import runpy

import numpy as np
import pytest
from scipy.ndimage import median_filter

from harness.command import ROOT
from harness.poplar import run
from harness.tutorials import run_tutorial


def test_the_page(tmp_path):
    run_tutorial("median-filter.md", tmp_path)


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (37, 17)])
def test_ragged_blocks(rng, shape):
    build = runpy.run_path(ROOT / "examples" / "median" / "median.py")["build"]
    photo = rng.standard_normal(shape, np.float32)
    filtered = run(build(*shape), photo=photo).outputs["filtered"]
    np.testing.assert_array_equal(filtered, median_filter(photo, size=3, mode="nearest"))
