"""Compiled programs."""

import os
from collections.abc import Callable
from typing import Any

from ipusim import _core
from ipusim._arguments import encoded_path
from ipusim._errors import Error
from ipusim._target import target_fields
from ipusim._tensors import TensorType, named_types


class Program:
    """An executable, from `compile` or `load`. It never changes, and devices can share it."""

    def __init__(self, executable: _core.Executable) -> None:
        self._executable = executable

    @property
    def inputs(self) -> dict[str, TensorType]:
        """What `Device.run` takes."""
        return named_types(self._executable.streams(inputs=True))

    @property
    def outputs(self) -> dict[str, TensorType]:
        """What `Device.run` returns."""
        return named_types(self._executable.streams(inputs=False))

    @property
    def variables(self) -> dict[str, TensorType]:
        """What stays on the tiles between runs."""
        return named_types(self._executable.variables())

    @property
    def target(self) -> dict[str, Any]:
        return target_fields(self._executable.target())

    @property
    def memory_summary(self) -> str:
        """One line on the tile that needs the most memory."""
        return self._executable.memory_summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `load` and `ipusim run` read. It appears whole or not at all."""
        self._executable.save(encoded_path(path, "what a program is saved to"))

    def __bytes__(self) -> bytes:
        return self._executable.serialize()

    def __reduce__(self) -> tuple[Callable[[bytes], "Program"], tuple[bytes]]:
        return load, (bytes(self),)

    def __repr__(self) -> str:
        target = self.target
        ports = f"{list(self.inputs)} -> {list(self.outputs)}"
        return f"<ipusim.Program for {target['name']} with tiles={target['tiles']}: {ports}>"


def load(source: str | os.PathLike[str] | bytes) -> Program:
    """Reads a saved program from a path, or from `bytes(program)`."""
    if isinstance(source, bytes):
        return Program(_core.parse_executable(source))
    if not isinstance(source, str | os.PathLike):
        raise Error(f"a program loads from a path or bytes, not {type(source).__name__}")
    return Program(_core.read_executable(os.fsencode(source)))
