"""Looks inside the objects that PyTorch's trees treat as leaves, such as dataclasses."""

import dataclasses
import inspect
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from logging import Logger
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

_SEQUENCES = (list, tuple, deque, set, frozenset)
_OPAQUE = (torch.Tensor, torch.nn.Module, type, ModuleType, Enum, Logger)

USE_CONTAINERS = (
    "Use a tuple, a list, a dict or a named tuple, or register the class with "
    "torch.utils._pytree.register_pytree_node"
)


def contents(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The value and all that it holds, each with its path. A shared object is opened once."""
    pending, opened = [(path, value)], {}
    for path, value in pending:
        yield path, value
        if id(value) not in opened or isinstance(value, tuple):
            opened[id(value)] = value
            pending += [(path + suffix, member) for suffix, member in _members(value)]


def is_only_contents(value: Any) -> bool:
    """Whether two such values are the same if their contents are."""
    if isinstance(value, np.ndarray):
        return bool(value.dtype == object)
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or isinstance(value, (Mapping, SimpleNamespace, *_SEQUENCES))


def _members(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, _OPAQUE) or inspect.isroutine(value):
        return []
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        value = list(value.flat) if value.dtype == object else []
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, _SEQUENCES):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    members = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if inspect.ismemberdescriptor(slot) and hasattr(value, name):
                members[name] = getattr(value, name)
    return [(f".{name}", member) for name, member in members.items()]
