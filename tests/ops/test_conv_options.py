"""Each option changes the plan, and none changes an exact result."""

import re

import numpy as np
import pytest

from harness import reference
from harness.command import check, ipusim, refused, write_case
from harness.data import small_integers
from harness.models import multi_conv, op

DEBUG = {"POPLIBS_LOG_LEVEL": "DEBUG"}


def operands(x, w, dtype=np.float16):
    """Of -1, 0 and 1, so that even half partials are exact."""
    rng = np.random.default_rng(0)
    return [small_integers(rng, shape, dtype, limit=1) for shape in (x, w)]


SMALL = operands((1, 4, 6, 6), (4, 4, 3, 3))
MEDIUM = operands((1, 64, 24, 24), (64, 64, 3, 3))


def run_conv(conv, tiles, hints=None, **settings):
    expected = reference.conv(*conv).astype(conv[0].dtype)
    return check(op("Conv", *conv, **(hints or {})), expected, tiles=tiles, **settings)


def run_multi_conv(convs, tiles, env=None, **attributes):
    expected = [reference.conv(*conv).astype(conv[0].dtype) for conv in convs]
    return check(multi_conv(*convs, **attributes), *expected, tiles=tiles, env=env)


def plan(result):
    return result.op()["plan"], result.op()["tiles"]


def logged(result, option):
    return re.findall(rf"^ +{option} +(\S+)$", result.log, re.MULTILINE)


@pytest.fixture(scope="module")
def default():
    return run_conv(MEDIUM, 16)


def test_half_partials_are_faster(default):
    half = run_conv(MEDIUM, 16, options={"partialsType": "half"})
    assert plan(half) != plan(default)
    assert half.op()["cycles"] < default.op()["cycles"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_partials_are_never_narrower_than_the_result(dtype):
    conv = [np.full((1, 3, 2), 1001, dtype), np.full((2, 3, 1), 3, dtype), dtype([4097, -5])]
    run_conv(conv, 4, options={"partialsType": "half"})


def test_a_smaller_memory_proportion_takes_less_memory(default):
    frugal = run_conv(MEDIUM, 16, options={"availableMemoryProportion": 0.01})
    assert plan(frugal) != plan(default)
    assert frugal.tile_bytes.max() < default.tile_bytes.max()


def test_wide_weight_loads_are_faster(default):
    wide = run_conv(MEDIUM, 16, options={"use128BitConvUnitLoad": "true"})
    assert wide.op()["cycles"] < default.op()["cycles"]


def test_dithering_moves_the_tiles():
    plain, dithered = (
        run_conv(SMALL, 1472, options={"enableConvDithering": on}) for on in ("false", "true")
    )
    assert plan(plain) != plan(dithered)
    assert plain.tile_bytes.argmax() != dithered.tile_bytes.argmax()


@pytest.mark.parametrize(
    ("option", "value", "hint", "hint_value", "usual"),
    [
        ("partialsType", "half", "__partials_type", "HALF", "float"),
        ("availableMemoryProportion", 0.01, "__available_memory", 0.01, 0.6),
        ("enableConvDithering", "true", "__enable_conv_dithering", 1, "false"),
    ],
)
def test_a_hint_overrides_the_option(option, value, hint, hint_value, usual):
    hinted = run_conv(MEDIUM, 16, {hint: hint_value}, options={option: usual})
    assert hinted.profile == run_conv(MEDIUM, 16, options={option: value}).profile


@pytest.mark.parametrize("on", [0, 1])
def test_the_log_has_the_dithering_in_force_and_never_the_other(on):
    by_option = run_conv(
        SMALL, 4, options={"enableConvDithering": ["false", "true"][on]}, env=DEBUG
    )
    by_hint = run_multi_conv([SMALL, SMALL], 4, DEBUG, __enable_conv_dithering=[on, on])
    for result in (by_option, by_hint):
        assert set(logged(result, "enableConvDithering")) == {str(on)}
        assert not re.search(rf"enableConvDithering\W+{1 - on}", result.log)


def test_each_convolution_of_a_multi_conv_has_its_own_hints():
    hints = {"__partials_type": ["half", "float"], "__available_memory": [0.25, 0.5]}
    result = run_multi_conv([SMALL, SMALL], 4, DEBUG, **hints)
    assert set(logged(result, "partialsType")) == {"half", "float"}
    assert set(map(float, logged(result, "availableMemoryProportion"))) == {0.25, 0.5}


def test_the_log_gives_the_memory_limit():
    result = run_conv(SMALL, 4, {"__available_memory": 0.5}, env=DEBUG)
    assert "per-tile memory limit of 319488 bytes across 4 tiles." in result.log


def test_nothing_is_logged_by_default(default):
    assert "PL:" not in default.log


@pytest.mark.parametrize(
    "attributes",
    [{"planType": "serial"}, {"perConvReservedTiles": 200}, {"cycleBackOff": 2.0}],
    ids=str,
)
def test_multi_conv_option_changes_the_plan(attributes):
    convs = [MEDIUM, operands((1, 32, 16, 16), (32, 32, 3, 3))]
    assert plan(run_multi_conv(convs, 256, **attributes)) != plan(run_multi_conv(convs, 256))


def test_a_multi_conv_runs_in_turn_when_results_would_fill_their_own_tiles():
    # Side by side, the first takes all the tiles but one, which cannot hold the second's results.
    conv = operands((1, 8, 96, 96), (32, 8, 1, 1), np.float32)
    run_multi_conv([conv, conv], 16, perConvReservedTiles=1, cycleBackOff=0.0)


def test_shrinking_tile_memory_changes_the_plan_until_nothing_fits(tmp_path):
    conv = operands((1, 64, 32, 32), (64, 64, 3, 3), np.float32)
    plans = []
    for kib in (624, 256, 160, 128, 96, 80, 64, 48, 32, 16):
        machine = {"tiles": 16, "target": {"base": "mk2", "tile_bytes": kib * 1024}}
        if ipusim(*write_case(op("Conv", *conv), tmp_path, **machine)).returncode != 0:
            break
        result = run_conv(conv, **machine)
        assert result.tile_bytes.max() <= kib * 1024
        plans.append(plan(result))
    assert len(set(plans)) > 1
    assert str(kib * 1024) in refused(op("Conv", *conv), "tile", **machine).replace(",", "")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("enableFastReduce", "true"),
        ("noSuchOption", "1"),
        ("partialsType", "quarter"),
        ("availableMemoryProportion", "nan"),
        ("availableMemoryProportion", "0.5x"),
        ("enableConvDithering", "maybe"),
    ],
)
def test_bad_option(option, value):
    refused(op("Conv", *SMALL), option, options={option: value})
