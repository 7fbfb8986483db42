"""Marks that divide a model into blocks."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar

import torch

from poptorch._capture.recorder import current
from poptorch._capture.tracing import BLOCK_MARK
from poptorch.errors import Error
from poptorch.strategies import check_ipu_id

M = TypeVar("M", bound=torch.nn.Module)


class Block:
    """The ops inside `with Block(...)` belong to it. Outside a capture it does nothing."""

    def __init__(self, user_id: str | None = None, ipu_id: int | None = None) -> None:
        check_ipu_id(ipu_id)
        self._ids = user_id, ipu_id

    def __enter__(self) -> Self:
        self.start(*self._ids)
        return self

    def __exit__(self, *exception: object) -> None:
        if recorder := current():
            recorder.blocks.end()

    @staticmethod
    def start(user_id: str | None = None, ipu_id: int | None = None) -> None:
        """Begins a block that lasts until the next one."""
        check_ipu_id(ipu_id)
        if recorder := current():
            recorder.blocks.begin(user_id, ipu_id)

    @staticmethod
    def useAutoId() -> None:
        """The next block without an id is "0" again."""
        if recorder := current():
            recorder.blocks.restart_ids()


def BeginBlock(layer_to_call: M, user_id: str | None = None, ipu_id: int | None = None) -> M:
    """Marks the module: calling it begins a block that lasts until the next one."""
    if not isinstance(layer_to_call, torch.nn.Module):
        raise Error(
            f"BeginBlock takes a torch.nn.Module, not {type(layer_to_call).__name__}. For a "
            "function, use poptorch.BlockFunction"
        )
    check_ipu_id(ipu_id)
    if BLOCK_MARK in vars(layer_to_call):
        raise Error("module has already been assigned to a block.")
    vars(layer_to_call)[BLOCK_MARK] = user_id, ipu_id
    return layer_to_call


def BlockFunction(
    user_id: str | None = None, ipu_id: int | None = None
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that runs the function inside a Block."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def in_block(*args: Any, **kwargs: Any) -> Any:
            with Block(user_id, ipu_id):
                return function(*args, **kwargs)

        return in_block

    return decorate


def removeBlocks(module: torch.nn.Module) -> None:
    """Undoes BeginBlock, for the module and all inside it."""
    for each in module.modules():
        vars(each).pop(BLOCK_MARK, None)
