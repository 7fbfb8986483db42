"""Which simulated machine a model gets."""

import os

from ipusim._target import IPU_VERSIONS
from poptorch.errors import Error

MAX_IPUS = 64
_SMALL_MODEL_TILES = 4


def ipuHardwareIsAvailable(num_ipus: int = 1) -> bool:
    """Simulated IPUs stand in for hardware."""
    return 1 <= num_ipus <= MAX_IPUS


def ipuHardwareVersion() -> int:
    return int(_version().removeprefix("ipu"))


def chosen_chip(offline_version: int | None) -> tuple[str, int | None]:
    """A preset, and its tile count if that is not the preset's own."""
    version = _version() if offline_version is None else f"ipu{offline_version}"
    return IPU_VERSIONS[version], _tiles()


def _tiles() -> int | None:
    if tiles := os.environ.get("POPTORCH_IPU_MODEL_TILES"):
        if not tiles.isdecimal():
            raise Error(f"POPTORCH_IPU_MODEL_TILES is {tiles!r}, but must be a number of tiles")
        return int(tiles)
    is_small = _is_set("POPTORCH_SMALL_IPU_MODEL") and not _is_set("POPTORCH_IPU_MODEL")
    return _SMALL_MODEL_TILES if is_small else None


def _version() -> str:
    version = os.environ.get("POPTORCH_IPU_MODEL_VERSION") or "ipu2"
    if version not in IPU_VERSIONS:
        raise Error(
            f"POPTORCH_IPU_MODEL_VERSION is {version!r}, but must be one of "
            f"{', '.join(IPU_VERSIONS)}"
        )
    return version


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")
