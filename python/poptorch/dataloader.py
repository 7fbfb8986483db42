"""A DataLoader whose batches are what one call of a model takes."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

import torch.utils.data

from poptorch.enums import DataLoaderMode
from poptorch.errors import Error
from poptorch.options import Options


class _JoinedBatches:
    """Joins a sampler's micro-batches, and drops those that are left over."""

    def __init__(self, sampler: Iterable[list[int]], count: int) -> None:
        self._sampler = sampler
        self._count = count

    def __iter__(self) -> Iterator[list[int]]:
        for batches in zip(*[iter(self._sampler)] * self._count, strict=False):
            yield [index for batch in batches for index in batch]

    def __len__(self) -> int:
        if not isinstance(self._sampler, Sized):
            raise TypeError("The batch_sampler has no length")
        return len(self._sampler) // self._count


class DataLoader(torch.utils.data.DataLoader[Any]):
    """`batch_size` is that of a micro-batch. Every `mode` loads as `Sync` does."""

    def __init__(
        self,
        options: Options,
        dataset: torch.utils.data.Dataset[Any],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        num_workers: int = 0,
        drop_last: bool = True,
        persistent_workers: bool | None = None,
        auto_distributed_partitioning: bool = True,
        mode: DataLoaderMode = DataLoaderMode.Sync,
        async_options: dict[str, Any] | None = None,
        rebatched_worker_size: int | None = None,
        batch_sampler: Iterable[list[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(options, Options):
            raise Error(f"A DataLoader first takes poptorch.Options, not {type(options).__name__}")
        options._freeze()
        self.options = options
        count = options._micro_batches
        self.combinedBatchSize = None
        if batch_sampler is not None:
            kwargs |= {"batch_sampler": _JoinedBatches(batch_sampler, count)}
            kwargs |= {"batch_size": batch_size}
        elif batch_size is None:
            kwargs |= {"batch_size": None}
        else:
            self.combinedBatchSize = batch_size * count
            kwargs |= {"batch_size": self.combinedBatchSize, "drop_last": drop_last}
        super().__init__(
            dataset,
            shuffle=shuffle,
            num_workers=num_workers,
            persistent_workers=num_workers > 0
            if persistent_workers is None
            else persistent_workers,
            **kwargs,
        )

    def terminate(self) -> None:
        """Ends the workers that persist between epochs."""
        self._iterator = None
