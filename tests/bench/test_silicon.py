"""Holds the machine model to the figures measured on real IPUs."""

from statistics import mean

import pytest

import silicon


def rows_of(group):
    return [row for row in silicon.ROWS.values() if row["group"] == group]


@pytest.mark.parametrize("slope", silicon.DATA["slopes"], ids=lambda slope: slope["what"])
def test_an_element_costs_what_it_does_on_silicon(slope):
    smaller, larger = (silicon.compare(silicon.ROWS[slope[end]]) for end in ("smaller", "larger"))
    assert abs(silicon.compare_slope(slope, smaller, larger).error) <= 0.02


@pytest.mark.parametrize("row", rows_of("rate"), ids=lambda row: row["id"])
def test_rates_match_silicon(row):
    assert abs(silicon.compare(row).error) <= 0.02


def test_latencies_and_collectives_match_silicon_on_average():
    rows = [row for row in rows_of("latency") if not row.get("recalled")]
    errors = {row["id"]: abs(silicon.compare(row).error) for row in rows}
    assert mean(errors.values()) <= 0.1, errors
