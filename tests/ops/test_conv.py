import numpy as np
import pytest

from harness import reference
from harness.command import check, refused, simulate
from harness.data import EDGE_TILE_COUNTS, MACHINES, any_values, small_integers
from harness.models import Const, graph, multi_conv, node, op
from harness.random_conv import random_conv

FLOATS = [np.float32, np.float16]


def ones(*shape):
    return np.ones(shape, np.float32)


def check_exact_conv(operands, attributes, **machine):
    expected = reference.conv(*operands, **attributes).astype(operands[0].dtype)
    return check(op("Conv", *operands, **attributes), expected, **machine)


@pytest.mark.parametrize("field_axes", [1, 2, 3])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_small_integers_are_exact(rng, target, tiles, dtype, field_axes):
    operands, attributes = random_conv(rng, small_integers, dtype, field_axes)
    check_exact_conv(operands, attributes, target=target, tiles=tiles)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_constant_weights_are_within_rounding(rng, target, tiles, dtype, seed):
    (x, *weights), attributes = random_conv(rng, any_values, dtype)
    case = op("Conv", x, *map(Const, weights), **attributes)
    (y,) = simulate(case, target=target, tiles=tiles).outputs
    reference.assert_conv_close(y, x, *weights, **attributes)


LAYERS = {
    "stem": ((1, 3, 64, 64), (32, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}),
    "three_by_three": ((2, 48, 14, 14), (40, 48, 3, 3), {"pads": [1] * 4}),
    "pointwise": ((1, 96, 7, 7), (130, 96, 1, 1), {}),
    "depthwise": ((1, 24, 15, 15), (24, 1, 3, 3), {"group": 24, "pads": [1] * 4}),
    "one_long_sum": ((1, 5000, 1), (1, 5000, 1), {}),
    "kernel_fills_the_field": ((3, 4, 9, 11), (5, 4, 9, 11), {}),
    "windows_wholly_in_padding": ((1, 2, 2, 3), (3, 2, 2, 2), {"pads": [5, 0, 4, 6]}),
    "stride_skips_input": ((1, 5, 40), (3, 5, 2), {"strides": [9]}),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("tiles", [7, 1472])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(rng, layer, tiles, dtype):
    x, w, attributes = LAYERS[layer]
    operands = [small_integers(rng, shape, dtype) for shape in (x, w, w[:1])]
    check_exact_conv(operands, attributes, tiles=tiles)


@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_half_partials_are_within_their_rounding(rng, target, tiles):
    operands, attributes = random_conv(rng, any_values, np.float16)
    case = op("Conv", *operands, **attributes)
    (y,) = simulate(case, target=target, tiles=tiles, options={"partialsType": "half"}).outputs
    reference.assert_conv_close(y, *operands, partials=np.float16, **attributes)


@pytest.mark.parametrize("strides", [[1, 1], [2, 3]])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_auto_pad(rng, auto_pad, strides):
    x, w = (small_integers(rng, shape, np.float32) for shape in [(1, 3, 7, 8), (2, 3, 2, 3)])
    check(op("Conv", x, w, auto_pad=auto_pad, strides=strides, kernel_shape=[2, 3]))


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_auto_pad_with_dilation(tiles):
    x = np.float32([[[1, 2, 3, 4, 5]]])
    case = op("Conv", x, ones(1, 1, 3), dilations=[2], auto_pad="SAME_UPPER")
    check(case, np.float32([[[4, 6, 9, 6, 8]]]), tiles=tiles)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_depthwise_work_is_counted(tiles):
    result = check(op("Conv", ones(1, 8, 10, 10), ones(8, 1, 3, 3), group=8), tiles=tiles)
    assert result.op()["flops"] == 2 * 4608


@pytest.mark.parametrize("dtype", FLOATS)
def test_depthwise_weights_are_not_kept_padded(rng, dtype):
    # With each group's one output channel padded to the unit's width, they would fill the tile.
    shapes = [(1, 512, 7, 7), (512, 1, 7, 7)]
    operands = [small_integers(rng, shape, dtype) for shape in shapes]
    check_exact_conv(operands, {"group": 512}, tiles=1)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_half_result_is_rounded_once_with_its_bias(tiles):
    # 2048 + 1 would round back to 2048, and so would adding the bias to that.
    x, w, bias = np.float16([[[2048], [1]]]), np.ones((1, 2, 1), np.float16), np.float16([1])
    check(op("Conv", x, w, bias), np.float16([[[2050]]]), tiles=tiles)
    padded = multi_conv((x, w, bias), outPads=[1, 2])
    check(padded, np.float16([[[1, 2050, 1, 1]]]), tiles=tiles)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_nan_reaches_only_the_windows_that_hold_it(rng, tiles):
    x = small_integers(rng, (2, 6, 9, 9), np.float32)
    x[0, 4, 3, 8] = np.nan
    check_exact_conv([x, ones(4, 3, 3, 3)], {"group": 2, "pads": [1] * 4}, tiles=tiles)


@pytest.mark.parametrize(("channels", "taps", "tiles"), [(1, 8, 1), (1, 16, 1), (5, 8, 5)])
def test_expanding_a_computed_kernel_whose_rows_are_whole_blocks(rng, channels, taps, tiles):
    x = small_integers(rng, (8, channels, 18), np.float32)
    w = small_integers(rng, (4, channels, taps), np.float32)
    nodes = [node("Neg", "x", "a"), node("Neg", "w", "b"), node("Conv", "a b", "y")]
    check(graph(nodes, "y", x=x, w=w), tiles=tiles)


def test_over_nothing():
    check(op("Conv", ones(0, 2, 5), ones(3, 2, 2)), ones(0, 3, 4))
    bias = np.float32([7, 8])
    check(op("Conv", ones(1, 0, 3), ones(2, 0, 2), bias), np.float32([[[7, 7], [8, 8]]]))


@pytest.mark.parametrize("tiles", [4, 64])
def test_chain_of_layers(rng, tiles):
    shapes = {"x": (2, 3, 12, 12), "w1": (9, 3, 3, 3), "w2": (9, 9, 3, 3), "w3": (5, 9, 1, 1)}
    nodes = [
        node("Conv", "x w1", "a", pads=[1] * 4),
        node("Relu", "a", "b"),
        node("Conv", "b w2", "c", pads=[1] * 4),
        node("Add", "c a", "d"),
        node("Transpose", "d", "e", perm=[0, 1, 3, 2]),
        node("Conv", "e w3", "y", strides=[2, 2]),
    ]
    operands = {name: small_integers(rng, shape, np.float32) for name, shape in shapes.items()}
    check(graph(nodes, "y b", **operands), tiles=tiles)


@pytest.mark.parametrize("plan", ["parallel", "serial"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_multi_conv(rng, target, tiles, dtype, plan):
    count = rng.integers(2, 4)
    convs = [random_conv(rng, small_integers, dtype, multi=True) for _ in range(count)]
    joined = {key: [n for _, each in convs for n in each[key]] for key in convs[0][1]}
    case = multi_conv(*(operands for operands, _ in convs), planType=plan, **joined)
    expected = [reference.conv(*operands, **each).astype(dtype) for operands, each in convs]
    check(case, *expected, target=target, tiles=tiles)


def test_multi_conv_mixes_types_and_reserves_more_tiles_than_there_are(rng):
    convs = [
        [any_values(rng, shape, dtype) for shape in [(1, 4, 6, 6), (3, 4, 2, 2)]]
        for dtype in FLOATS
    ]
    result = simulate(multi_conv(*convs, perConvReservedTiles=100), tiles=4)
    for y, operands in zip(result.outputs, convs, strict=True):
        reference.assert_conv_close(y, *operands)


@pytest.mark.parametrize(
    ("x", "w", "attributes", "words"),
    [
        ((1, 5, 4, 4), (4, 2, 3, 3), {"group": 2}, ["[1,5,4,4]", "[4,2,3,3]", "2 groups"]),
        ((1, 4, 4, 4), (3, 2, 3, 3), {"group": 2}, ["3 output channels"]),
        ((1, 1, 4), (1, 1, 3), {"group": 0}, ["groups"]),
        ((1, 1, 2), (1, 1, 3), {}, ["kernel spans 3"]),
        ((1, 1, 4), (1, 1, 3, 3), {}, ["number of axes"]),
        ((1, 1, 4), (1, 1, 3), {"strides": [0]}, ["strides"]),
        ((1, 1, 4), (1, 1, 3), {"dilations": [2**62]}, ["dilations"]),
        ((1, 1, 4), (1, 1, 3), {"pads": [1]}, ["pads"]),
        ((1, 1, 4), (1, 1, 3), {"pads": [2**63 - 1, 2**63 - 1]}, ["padding"]),
        ((1, 1, 4), (1, 1, 3), {"kernel_shape": [2]}, ["kernel_shape"]),
        ((1, 1, 4), (1, 1, 3), {"auto_pad": "SAME"}, ["auto_pad", "SAME_UPPER"]),
        ((1, 1, 4), (1, 1, 3), {"auto_pad": "VALID", "pads": [1, 1]}, ["both"]),
        ((1, 1, 4), (1, 1, 3), {"__partials_type": "double"}, ["partialsType", "double"]),
        ((1, 1, 4), (1, 1, 3), {"__available_memory": 1.5}, ["availableMemoryProportion"]),
    ],
)
def test_bad_conv(x, w, attributes, words):
    refused(op("Conv", ones(*x), ones(*w), **attributes), "the_node", *words)


def test_bad_conv_operands():
    refused(op("Conv", ones(1, 1, 4), ones(2, 1, 3), ones(3)), "the_node", "bias", "f32[2]")
    refused(op("Conv", ones(1, 1, 4), np.float16(ones(1, 1, 3))), "the_node", "f16")
    refused(op("Conv", np.int32(ones(1, 1, 4)), np.int32(ones(1, 1, 3))), "floating-point")


@pytest.mark.parametrize(
    "attributes",
    [
        {"planType": "both"},
        {"cycleBackOff": -1.0},
        {"perConvReservedTiles": -1},
        {"strides": [1]},
        {"outPads": [0, 0, -1, 0]},
        {"group": 1},
    ],
    ids=str,
)
def test_bad_multi_conv(attributes):
    conv = (ones(1, 1, 4), ones(1, 1, 3))
    refused(multi_conv(conv, conv, **attributes), "the_node", *attributes)
