"""Which tensors a step returns, and for which of its batches."""

from collections.abc import Iterable, Mapping

import numpy as np

from ipusim._names import ACCL, ACCL1, ACCL2, ACCUM, GRADIENT
from popart.enums import AnchorReturnTypeId
from popart.errors import popart_exception

_IDS = {id.name.upper(): id for id in AnchorReturnTypeId}


def reservedGradientPrefix() -> str:
    return GRADIENT


def reservedAcclPrefix() -> str:
    return ACCL


def reservedAccl1Prefix() -> str:
    return ACCL1


def reservedAccl2Prefix() -> str:
    return ACCL2


def reservedAccumPrefix() -> str:
    return ACCUM


class AnchorReturnType:
    """One of "All", "Final" and "Sum", or `("EveryN", period)`."""

    def __init__(self, artString: str = "All", returnPeriod: int | None = None) -> None:
        if str(artString).upper() not in _IDS:
            raise popart_exception(f"Invalid anchor return type ID supplied: {artString}")
        self._id = _IDS[artString.upper()]
        if self._id != AnchorReturnTypeId.EveryN:
            if returnPeriod is not None:
                raise popart_exception(
                    "A return period should not be supplied for this anchor return type"
                )
        elif returnPeriod is None:
            raise popart_exception("Must specify return period with option 'EVERYN'")
        elif not isinstance(returnPeriod, int | np.integer) or returnPeriod <= 0:
            raise popart_exception("Anchor return period must be greater than zero")
        self._period = int(returnPeriod or 1)

    def id(self) -> AnchorReturnTypeId:
        return self._id

    def rp(self) -> int:
        return self._period


class DataFlow:
    def __init__(
        self,
        batchesPerStep: int = 1,
        anchorTensors: Mapping[str, AnchorReturnType] | Iterable[str] = (),
        anchorReturnType: AnchorReturnType | None = None,
    ) -> None:
        if not isinstance(batchesPerStep, int | np.integer) or batchesPerStep <= 0:
            raise popart_exception("'Batches per step' must be greater than zero")
        self._batches = int(batchesPerStep)
        if isinstance(anchorTensors, str):
            raise popart_exception(f"Give the anchor '{anchorTensors}' in a list or a dict")
        if isinstance(anchorTensors, Mapping):
            self._anchors = dict(anchorTensors)
        else:
            self._anchors = dict.fromkeys(anchorTensors, anchorReturnType or AnchorReturnType())
        for id, art in self._anchors.items():
            if not isinstance(id, str) or not isinstance(art, AnchorReturnType):
                raise popart_exception(
                    f"An anchor is a tensor id and an AnchorReturnType, not {id!r} and {art!r}"
                )
            if self._batches % art.rp():
                raise popart_exception(
                    "Return period must be a factor of the number of batches per step"
                )

    def batchesPerStep(self) -> int:
        return self._batches

    def anchors(self) -> list[str]:
        return list(self._anchors)

    def nAnchors(self) -> int:
        return len(self._anchors)

    def isAnchored(self, id: str) -> bool:
        return id in self._anchors

    def art(self, id: str) -> AnchorReturnType:
        if id not in self._anchors:
            raise popart_exception(f"Tensor '{id}' is not an anchor")
        return self._anchors[id]
