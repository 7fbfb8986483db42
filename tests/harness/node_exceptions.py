"""The onnx package's node tests that do not pass, and why."""

# The words of the error.
REFUSED = {
    **{f"not_{rank}d": "opset 1 of ai.onnx" for rank in (2, 3, 4)},
    "loop11": "'slice_start' fixes a shape",
    "unpack_uint32_axis_expanded": "2147483648, which does not fit in i32",
}

RANDOM_MASK = "the mask comes from the tiles' generators"
HALF_ROUNDING = "each node's f16 result is rounded to f16"
SINGLE_ROUNDING = "each node's result is rounded to f32, also for f64"

# The rule that makes the values differ.
DIFFERENT = {
    **{f"training_dropout{a}{b}": RANDOM_MASK for a in ("", "_default") for b in ("", "_mask")},
    "attention_4d_causal_fp16_expanded": HALF_ROUNDING,
    # As separate nodes, the sum 1 + tiny is 1. onnx's own evaluator fails these too.
    **{
        f"logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}": rule
        for bits, rule in [(16, HALF_ROUNDING), (32, SINGLE_ROUNDING), (64, SINGLE_ROUNDING)]
        for axis in (0, 1, -1)
        for version in ("", "_ver18")
    },
}

# The case's answer is not onnxruntime's, and we are held to that one.
AS_ONNXRUNTIME = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "what ceil_mode adds is not padding, and is not counted, as in PyTorch"
    ),
}
