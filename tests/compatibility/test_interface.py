"""Programs written against a release keep working."""

import pytest

from harness import interface


@pytest.fixture(scope="module")
def current():
    return interface.current()


def test_nothing_public_is_removed_or_changed(current):
    assert not interface.broken(interface.listed(), current)


def test_everything_public_is_listed(current):
    assert not current - interface.listed(), f"to add these, run: {interface.EXTEND}"


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        ("f(a, b=1, d=3, *, c=2)", False),
        ("f(a=0, b=1, c=2, **more)", False),
        ("g(a, b=1, *, c=2)", True),
        ("f(x, b=1, *, c=2)", True),
        ("f(a, d=3, b=1, *, c=2)", True),
        ("f(a, b=2, *, c=2)", True),
        ("f(a, b, *, c=2)", True),
        ("f(a, *, b=1, c=2)", True),
        ("f(a, b=1)", True),
        ("f(a, b=1, *, c=2, d)", True),
        ("f", True),
    ],
)
def test_what_counts_as_a_break(new, breaks):
    assert bool(interface.broken({"f(a, b=1, *, c=2)"}, {new})) == breaks
