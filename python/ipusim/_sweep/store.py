"""Finished points, kept so that a sweep can resume."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ipusim import _core
from ipusim._sweep.point import DOES_NOT_FIT, OK, Job, Outcome
from ipusim._sweep.table import FIGURES

# A crash or a failure may be the computer's doing, so the next sweep tries again.
_FINAL = (OK, DOES_NOT_FIT)
_HEADER = {"format": "ipusim-sweep-point", "version": 1}


class Store:
    """A file for each point, named by a hash of all that decides its outcome."""

    def __init__(self, folder: Path | None, job: Job) -> None:
        self._folder = folder
        # Two builds of one version may count different cycles.
        with open(_core.__file__, "rb") as simulator:
            self._hash = hashlib.file_digest(simulator, "sha256")
        self._hash.update(job.model)
        for name, value in sorted({**job.data, **job.constants}.items()):
            self._hash.update(ascii((name, value.dtype.str, value.shape)).encode())
            self._hash.update(value.tobytes())
        self._hash.update(ascii((job.seed, job.max_cycles)).encode())
        if folder is not None:
            _core.check_writable_file(os.fsencode(folder / "point.json"))

    def key(self, settings: dict[str, Any]) -> str:
        plain = {**settings, "step": asdict(settings["step"])}
        digest = self._hash.copy()
        digest.update(json.dumps(plain, sort_keys=True, default=_as_text).encode())
        return digest.hexdigest()[:32]

    def load(self, key: str) -> Outcome | None:
        """A file that is damaged, or of another version, counts as missing."""
        if self._folder is None:
            return None
        try:
            kept = json.loads((self._folder / f"{key}.json").read_bytes())
            if any(kept[field] != value for field, value in _HEADER.items()):
                return None
            figures = {name: kept[name] + 0 for name in FIGURES if kept["status"] == OK}
            outcome = {"status": kept["status"], "reason": kept["reason"] + "", **figures}
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return outcome if outcome["status"] in _FINAL else None

    def save(self, key: str, outcome: Outcome) -> None:
        if self._folder is not None and outcome["status"] in _FINAL:
            path = os.fsencode(self._folder / f"{key}.json")
            _core.write_file(path, json.dumps(_HEADER | outcome).encode())


def _as_text(value: object) -> str:
    return repr(sorted(value) if isinstance(value, set | frozenset) else value)
