import pytest
import torch


@pytest.fixture(autouse=True)
def small_seeded_ipu(monkeypatch):
    monkeypatch.setenv("POPTORCH_SMALL_IPU_MODEL", "1")
    monkeypatch.delenv("POPTORCH_IPU_MODEL", raising=False)
    monkeypatch.delenv("POPTORCH_IPU_MODEL_VERSION", raising=False)
    torch.manual_seed(0)
