"""The stage and the IPU of the ops being captured."""

from typing import NamedTuple

from poptorch.enums import AutoStage
from poptorch.errors import Error
from poptorch.strategies import PipelinedExecution


class Place(NamedTuple):
    stage: int
    ipu: int


class Blocks:
    """Ops before the first block are in stage 0. Those after a block has ended are nowhere."""

    def __init__(self, strategy: PipelinedExecution) -> None:
        self._strategy = strategy
        self._next_id = 0
        self._places: dict[str, Place] = {}
        self._stage_ipus: dict[int, int] = {}
        first_ipu = strategy.stages[0].ipu_id if strategy.stages else None
        self._place: Place | None = Place(0, first_ipu or 0)
        self._has_leading_ops = False

    @property
    def are_used(self) -> bool:
        return bool(self._places)

    def place_op(self) -> Place | None:
        self._has_leading_ops |= not self._places
        return self._place

    def restart_ids(self) -> None:
        self._next_id = 0

    def begin(self, block_id: str | None, ipu_id: int | None) -> None:
        if block_id is None:
            block_id = str(self._next_id)
            self._next_id += 1
        stage = self._stage_of(block_id, ipu_id)
        given = self._strategy.stages[stage].ipu_id if self._strategy.stages else None
        choices = given, ipu_id, self._stage_ipus.get(stage), stage
        ipu = next(choice for choice in choices if choice is not None)
        if self._stage_ipus.setdefault(stage, ipu) != ipu:
            raise Error(
                f"The Block '{block_id}' asks for IPU {ipu}, but its stage, {stage}, is on IPU "
                f"{self._stage_ipus[stage]}. Give it a stage of its own"
            )
        self._place = self._places[block_id] = Place(stage, ipu)

    def end(self) -> None:
        self._place = None

    def _stage_of(self, block_id: str, ipu_id: int | None) -> int:
        if self._strategy.stages:
            return self._strategy.stage_number(block_id)
        if self._strategy.auto_stage == AutoStage.SameAsIpu and ipu_id is not None:
            return ipu_id
        if block_id in self._places:
            return self._places[block_id].stage
        return max(self._stage_ipus) + 1 if self._stage_ipus else int(self._has_leading_ops)
