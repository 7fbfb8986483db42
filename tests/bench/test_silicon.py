"""Holds the machine model to the figures measured on real IPUs."""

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


@pytest.mark.parametrize(
    "row", ["mk1_exch_column_max", "mk1_exch_worst_columns", "mk1_exch_idle", "mk1_link_direct"]
)
def test_single_words_take_as_long_as_on_silicon(row):
    assert abs(silicon.compare(silicon.ROWS[row]).error) <= 0.02
