"""How blocks are grouped into stages, and stages put on IPUs."""

from collections.abc import Sequence
from typing import Self

from poptorch.enums import AutoStage
from poptorch.errors import Error


def check_ipu_id(ipu_id: int | None) -> None:
    if ipu_id is not None and (not isinstance(ipu_id, int) or ipu_id < 0):
        raise Error(f"An IPU's id is a whole number from 0 up, not {ipu_id!r}")


class Stage:
    """Blocks that run together on one IPU."""

    def __init__(self, *block_ids: str) -> None:
        if not all(isinstance(id, str) for id in block_ids):
            raise Error(f"A Stage takes the ids of blocks, which are strings, not {block_ids}")
        self.blocks = block_ids
        self.ipu_id: int | None = None

    def ipu(self, ipu: int) -> Self:
        check_ipu_id(ipu)
        self.ipu_id = ipu
        return self


class PipelinedExecution:
    """Stages work on successive micro-batches at the same time."""

    def __init__(self, *args: Stage | str | Sequence[str] | AutoStage) -> None:
        self.auto_stage = AutoStage.SameAsIpu
        self.stages: list[Stage] = []
        for arg in args:
            if isinstance(arg, AutoStage) and len(args) == 1:
                self.auto_stage = arg
            elif isinstance(arg, Stage):
                self.stages.append(arg)
            elif isinstance(arg, str):
                self.stages.append(Stage(arg))
            elif isinstance(arg, list | tuple):
                self.stages.append(Stage(*arg))
            else:
                raise Error(
                    f"{type(self).__name__} takes Stages, block ids, lists of ids, or one "
                    f"AutoStage, not {arg!r}"
                )
        ids = self.block_ids()
        for id in ids:
            if ids.count(id) > 1:
                raise Error(f"The Block '{id}' is in more than one Stage")

    def block_ids(self) -> list[str]:
        return [id for stage in self.stages for id in stage.blocks]

    def stage(self, block_id: str) -> Stage:
        return self.stages[self.stage_number(block_id)]

    def stage_number(self, block_id: str) -> int:
        for number, stage in enumerate(self.stages):
            if block_id in stage.blocks:
                return number
        raise AssertionError(
            f"Unknown Block '{block_id}' list of expected Blocks: {self.block_ids()}"
        )


class ShardedExecution(PipelinedExecution):
    """Stages run one after another."""
