"""The names that the compiler reads in a model, and those that it gives to values of its own."""

GRAPHCORE_DOMAIN = "ai.graphcore"

MATMULS = ("MatMul", "Gemm")
CONVOLUTIONS = ("Conv", "ConvTranspose", "MultiConv")

# Hints, as attributes of nodes.
AVAILABLE_MEMORY = "__available_memory"
PARTIALS_TYPE = "__partials_type"
CONV_DITHERING = "__enable_conv_dithering"
IPU_NUMBER = "__ipu_number"
PIPELINE_STAGE = "__pipeline_stage"
EXECUTION_PHASE = "__execution_phase"
RECOMPUTE = "__recompute_output_in_backward_pass"

# Prefixes for the names of the model's values. docs/training.md says what each holds.
GRADIENT = "Gradient___"
ACCUM = "Accum___"
ACCL = "Accl___"
ACCL1 = "Accl1___"
ACCL2 = "Accl2___"
ACCL3 = "Accl3___"
ACCL_SCALE = "AcclScale___"
_PREFIXES = (GRADIENT, ACCUM, ACCL, ACCL1, ACCL2, ACCL3, ACCL_SCALE)

UPDATE_COUNT = "Step___"
RANDOM_SEED = "ipusim.random_seed"


def without_prefix(anchor: str) -> str:
    """The model's value that a gradient or a state belongs to. Other names stay as they are."""
    return next((anchor[len(p) :] for p in _PREFIXES if anchor.startswith(p)), anchor)


def hyperparameter_variable(key: str, group: str | None) -> str:
    return f"Hyper___{key}" if group is None else f"Hyper___{key}___{group}"
