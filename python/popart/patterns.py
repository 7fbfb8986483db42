"""PopART's choice of graph rewrites. They leave the mathematics alone, so it is only recorded."""

from collections.abc import Iterable

from popart.enums import PatternsLevel


class Patterns:
    def __init__(
        self,
        level: PatternsLevel | Iterable[str] = PatternsLevel.Default,
        *,
        patterns: Iterable[str] | None = None,
    ) -> None:
        chosen = level if patterns is None else patterns
        self._chosen = dict.fromkeys(chosen, True) if isinstance(chosen, Iterable) else {}
        self._others = chosen in (PatternsLevel.Default, PatternsLevel.All)

    def enablePattern(self, name: str, enable: bool) -> "Patterns":
        self._chosen[name] = bool(enable)
        return self

    def isPatternEnabled(self, name: str) -> bool:
        return self._chosen.get(name, self._others)

    def enableRuntimeAsserts(self, enable: bool) -> "Patterns":
        return self.enablePattern("RuntimeAsserts", enable)

    def __getattr__(self, name: str) -> bool:
        """Each pattern is also an attribute, as in `patterns.InPlace = False`."""
        if not name[:1].isupper():
            raise AttributeError(f"Patterns has no attribute '{name}'")
        return self.isPatternEnabled(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name[:1].isupper():
            self.enablePattern(name, bool(value))
        else:
            super().__setattr__(name, value)
