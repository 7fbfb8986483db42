"""Prefixes for the names of ops."""

from typing import Self

import torch

from poptorch._capture.recorder import current
from poptorch._location import user_line
from poptorch.errors import Error


def _push_name_scope(name: str) -> None:
    if recorder := current():
        recorder.g.name_scopes.append(name)


def _pop_name_scope() -> None:
    if recorder := current():
        if not recorder.g.name_scopes:
            raise Error(f"pop_name_scope at {user_line()} has no scope to end")
        recorder.g.name_scopes.pop()


class NameScope:
    """The names of the ops inside start with this one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> Self:
        _push_name_scope(self._name)
        return self

    def __exit__(self, *exception: object) -> None:
        _pop_name_scope()


# Existing programs call these through torch.ops.poptorch.
_library = torch.library.Library("poptorch", "DEF")
_library.define("push_name_scope(str name) -> ()")
_library.define("pop_name_scope() -> ()")
_library.impl("push_name_scope", _push_name_scope, "CompositeExplicitAutograd")
_library.impl("pop_name_scope", _pop_name_scope, "CompositeExplicitAutograd")
