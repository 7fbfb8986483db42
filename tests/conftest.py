import os
import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

# Its uploader's threads read the environment, which is not safe while a test changes it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that each case has its own repeatable data."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("POPLIBS_", "POPLAR_")):
            monkeypatch.delenv(name)
